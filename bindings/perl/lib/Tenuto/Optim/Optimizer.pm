package Tenuto::Optim::Optimizer;

use v5.26;
use warnings;
use experimental 'signatures';

use Tenuto         ();
use Tenuto::Native qw(fail options);

our $VERSION = '0.1.0';

my $ALL_GROUPS = $Tenuto::Native::TENSOR_ALL_GROUPS;
my $ALL_PARAMETERS = $Tenuto::Native::TENSOR_ALL_PARAMETERS;

sub _empty ($kind) {
    return bless { kind => $kind, handle => Tenuto::Native::tensor_optimizer_create($kind) }, __PACKAGE__;
}

sub _names ($self) {
    my @names;
    while ( my $name = Tenuto::Native::tensor_optimizer_setting_name( $self->{handle}, scalar @names ) ) {
        push @names, $name;
    }
    return @names;
}

# In the library's order, in which a setting follows those that it needs. Unknown names go first, and are refused.
sub _change ( $self, $group, @settings ) {
    fail( optimizer_set => 'expected name => value pairs' ) if @settings % 2;
    my ( $count, %given ) = ( 0, @settings );
    my %place = map { $_ => ++$count } _names($self);
    for my $name ( sort { ( $place{$a} // 0 ) <=> ( $place{$b} // 0 ) } keys %given ) {
        Tenuto::Native::tensor_optimizer_set( $self->{handle}, $group, $name, $given{$name} );
    }
    return $self;
}

# Settings are tried on another optimizer first, so that a bad one leaves this one as it was.
sub _check ( $self, $group, @settings ) {
    my @present = map { $_ => $self->setting( $_, $group ) } _names($self);
    return _change( _empty( $self->{kind} ), $ALL_GROUPS, @present, @settings );
}

sub new ( $class, $kind, $parameters = undef, @settings ) {
    fail( $kind, 'expected an array of parameters, with at least one' ) if ref $parameters ne 'ARRAY' || !@$parameters;
    my $self = bless _change( _empty($kind), $ALL_GROUPS, @settings ), $class;
    for my $group ( ref $parameters->[0] eq 'HASH' ? @$parameters : { params => $parameters } ) {
        my %own = ref $group eq 'HASH' ? %$group : ();
        $self->add_group( delete $own{params}, %own );
    }
    return $self;
}

sub add_group ( $self, $parameters, @settings ) {
    _check( $self, $ALL_GROUPS, @settings );
    my $group = Tenuto::Native::tensor_optimizer_add_group( $self->{handle}, $parameters );
    _change( $self, $group, @settings );
    return $group;
}

sub configure ( $self, @settings ) { return $self->configure_group( $ALL_GROUPS, @settings ) }

sub configure_group ( $self, $group, @settings ) {
    _check( $self, $group, @settings );
    return _change( $self, $group, @settings );
}

sub setting ( $self, $name, $group = 0 ) {
    return Tenuto::Native::tensor_optimizer_get( $self->{handle}, $group, $name );
}

sub _search ( $self, $code ) {
    my $first = my $loss = $code->();
    local $@ = undef;
    return $first if eval { $loss = $code->() while Tenuto::Native::tensor_lbfgs_continue( $self->{handle}, $loss ); 1 };
    my $error = $@;
    Tenuto::Native::tensor_lbfgs_cancel( $self->{handle} );
    die $error;    ## no critic (RequireCarping)
}

sub step ( $self, $code = undef ) {
    return _search( $self, $code ) if $code && $self->{kind} eq 'lbfgs';
    my @loss = $code ? scalar $code->() : ();
    Tenuto::Native::tensor_optimizer_step( $self->{handle} );
    return wantarray ? @loss : $loss[0];
}

sub zero_grad ( $self, @options ) {
    my ($sets_to_none) = @options ? options( zero_grad => ['set_to_none'], @options ) : 1;
    return Tenuto::Native::tensor_optimizer_zero_grad( $self->{handle} ) if $sets_to_none;
    return Tenuto::Native::tensor_optimizer_set_grads_to_zeros( $self->{handle} );
}

sub group_count ($self) { return Tenuto::Native::tensor_optimizer_group_count( $self->{handle} ) }

sub parameters ( $self, $group = $ALL_GROUPS ) {
    return Tenuto::Native::tensor_optimizer_parameters( $self->{handle}, $group );
}

sub number ( $self, $name, $group = 0 ) {
    return Tenuto::Native::tensor_optimizer_number( $self->{handle}, $group, $name );
}

sub get_state ( $self, $parameter, $name ) {
    return Tenuto::Native::tensor_optimizer_state( $self->{handle}, $parameter // $ALL_PARAMETERS, $name );
}

sub set_state ( $self, $parameter, $name, $state ) {
    Tenuto::Native::tensor_optimizer_set_state( $self->{handle}, $parameter // $ALL_PARAMETERS, $name, $state );
    return $state;
}

sub state_dict ($self) {
    my $file  = Tenuto::Native::tensor_optimizer_state_dict( $self->{handle} );
    my @names = map { Tenuto::Native::tensor_file_name( $file, $_ ) } 0 .. Tenuto::Native::tensor_file_count($file) - 1;
    return { map { $_ => Tenuto::Native::tensor_file_tensor( $file, $_ ) } @names };
}

sub load_state_dict ( $self, $state ) {
    fail( optimizer_load_state_dict => 'expected a hash of tensors' ) if ref $state ne 'HASH';
    return Tenuto::Native::tensor_optimizer_load_state_dict( $self->{handle}, [ %{$state}{ sort keys %$state } ] );
}

sub STORABLE_freeze (@) { return fail( freeze => 'an optimizer cannot be stored or cloned; use save_checkpoint' ) }

1;

__END__

=head1 NAME

Tenuto::Optim::Optimizer - updates parameters from their gradients

=head1 DESCRIPTION

L<Tenuto::Optim> has a function for each kind, and lists the settings. Threads share an optimizer, and one uses it at a time.

=head1 METHODS

=head2 new($kind, $parameters, %settings)

The kind is C<sgd>, C<adam>, C<adamw>, C<rmsprop>, C<lbfgs> or C<custom>. The array has tensors, or groups with settings of their own:

    AdamW( [ { params => \@matrices }, { params => \@biases, weight_decay => 0 } ], lr => 3e-4 );

=head2 add_group($parameters, %settings)

Adds another group, and returns its number.

=head2 step($sub = undef)

Updates each parameter that has a gradient. It may be part of a compiled sub. A sub is called first, and its result is
returned. For L-BFGS it has to clear the gradients, find them again and return the loss, and is called several times.

=head2 zero_grad(set_to_none => 1)

Clears each parameter's gradient, or else makes it zeros.

=head2 state_dict, load_state_dict($state)

A reference to a hash of copies of all that a checkpoint has of it, its schedules too. A load that croaks changes nothing.

=head2 setting($name, $group = 0)

The value of a setting, such as C<lr>.

=head2 configure(%settings), configure_group($group, %settings)

Change settings of every group, or of one.

=head1 AN OPTIMIZER OF YOUR OWN

Derive a class from this one, make it with the kind C<custom>, and define C<step>. It has the settings of all the other
kinds but L-BFGS, and works with schedules, checkpoints and a scaler.

=head2 group_count, parameters($group)

How many groups it has, and the parameters of one. With no group they are all, in the order that numbers them from 0.

=head2 number($name, $group = 0)

A setting as a tensor that acts as a plain number, which a compiled sub reads in each call.

=head2 get_state($number, $name), set_state($number, $name, $state)

Keep a tensor or a number for one parameter or, with undef, for all. Setting returns the state, and undef drops it. The
library's own steps have PyTorch's names, such as C<exp_avg>, and give copies.

=cut
