package Tenuto::NN::Module;

use v5.26;
use warnings;
use experimental 'signatures';

use List::Util       qw(pairkeys pairmap pairvalues);
use Tenuto           ();
use Tenuto::Native   qw(arguments fail);
use Tenuto::NN::Hook ();
use Tenuto::NN::Tree ();

use overload
    '&{}' => sub ( $self, @ ) {
    sub (@inputs) { $self->{_forward_hooks} ? Tenuto::NN::Hook::call( $self, @inputs ) : $self->forward(@inputs) }
    },
    fallback => 1;

our $VERSION = '0.1.0';

sub _is_buffer ($value) {
    return !1 if Tenuto::NN::Tree::is_a( $value, 'NN::Parameter' );
    return !!( Tenuto::NN::Tree::is_a( $value, 'Tensor' ) && !$value->requires_grad );
}

sub new ( $class, @parts ) {
    fail( $class, 'expected name => value pairs' ) if @parts % 2 || grep { ref || !defined } pairkeys @parts;
    my %is_buffer = pairmap { $a => _is_buffer($b) } @parts;
    return bless { @parts, training => 1, _order => [ pairkeys @parts ], _is_buffer => \%is_buffer }, $class;
}

sub named_children ($self) {
    my @children = grep { $_->[2] == $Tenuto::Native::TENSOR_MODULES } Tenuto::NN::Tree::parts_of($self);
    return map { $_->[0] => ${ $_->[1] } } @children;
}

sub _named ( $self, $kinds ) { return Tenuto::NN::Tree->new($self)->named($kinds) }

sub named_parameters ($self) { return _named( $self, $Tenuto::Native::TENSOR_PARAMETERS ) }
sub named_buffers    ($self) { return _named( $self, $Tenuto::Native::TENSOR_BUFFERS ) }
sub named_state ($self) { return pairmap { $a => $b->detach } _named( $self, $Tenuto::Native::TENSOR_STATE ) }
sub parameters  ($self) { return pairvalues $self->named_parameters }
sub buffers     ($self) { return pairvalues $self->named_buffers }
sub state_dict  ($self) { return { $self->named_state } }

sub register_forward_pre_hook ( $self, $hook ) { return Tenuto::NN::Hook->new( $self, $hook, 'before' ) }
sub register_forward_hook ( $self, $hook ) { return Tenuto::NN::Hook->new( $self, $hook, 'after' ) }

sub training ($self) { return $self->{training} }

sub train ( $self, $mode = 1 ) {
    $_->{training} = $mode for @{ Tenuto::NN::Tree->new($self)->{modules} };
    return $self;
}

sub eval ($self) { return $self->train(0) }    ## no critic (ProhibitBuiltinHomonyms, RequireCheckingReturnValueOfEval)

sub requires_grad_ ( $self, $requires_grad = 1 ) {
    $_->requires_grad_($requires_grad) for $self->parameters;
    return $self;
}

sub zero_grad ($self) {
    $_->clear_grad for $self->parameters;
    return $self;
}

sub to ( $self, $target ) {
    fail( to => 'expected a dtype or a device' ) if !defined $target || ref $target;
    my $is_device = Tenuto::Native::tensor_is_device_name($target);
    Tenuto::NN::Tree->new($self)->move( $is_device ? ( undef, $target ) : ( $target, undef ) );
    return $self;
}

sub load_state_dict ( $self, @arguments ) {
    my %given = arguments( load_state => ['state'], [ strict => 1 ], @arguments );
    fail( load_state => 'expected a reference to a hash' ) if ref $given{state} ne 'HASH';
    my @sources = %{ $given{state} }{ sort keys %{ $given{state} } };
    Tenuto::Native::tensor_module_load_state( Tenuto::NN::Tree->new($self)->{handle}, \@sources, $given{strict} );
    return $self;
}

1;

__END__

=head1 NAME

Tenuto::NN::Module - the base of every layer and network

=head1 SYNOPSIS

    use v5.36;

    package Residual {
        use parent 'Tenuto::NN::Module';
        use Tenuto     qw(zeros);
        use Tenuto::NN qw(Linear);

        sub new ( $class, $width ) {
            return $class->SUPER::new( gain => zeros( $width, requires_grad => 1 ), inner => Linear( $width, $width ) );
        }

        sub forward ( $self, $x ) { return $x + $self->{gain} * $self->{inner}->($x)->relu }
    }

=head1 DESCRIPTION

A module is a hash of its parts, and has a method C<forward>. Calling it as a sub calls that.

=head1 METHODS

=head2 new(%parts)

A L<Tenuto::NN::Parameter> is a parameter, frozen or not, and so is a tensor that requires a gradient. Any other tensor is
a buffer, which is moved and saved but not trained. A module holds more, and so does an array of modules or Parameters.
Anything else is only kept. The order of the parts is that of the parameters.

Modules and Parameters may be added to the hash later, and tensors replaced, as in
C<< $head->{weight} = $embedding->{weight} >>. A compiled sub that ran the module is then traced again.

=head2 parameters, buffers

Its own and then those of its modules, as a list. One that is shared is listed once.

=head2 named_parameters, named_buffers, named_children

The same, and its own modules, as pairs with names such as C<blocks.0.weight>.

=head2 state_dict, named_state

Every parameter and buffer under PyTorch's keys: a reference to a hash, or pairs in order. They are detached, and share
the module's memory.

=head2 load_state_dict($state, strict => 1)

Copies the values of a hash in, casting and moving them, or croaks and changes nothing. Unless it is strict, keys that
only one side has are left out.

=head2 train($mode = 1), eval, training

Set the mode throughout, which dropout and batch norm heed; whether it is training.

=head2 to($device_or_dtype)

Moves its tensors to a device, or its real ones to a dtype. Those that change are replaced, so make the optimizer
afterwards: an earlier one croaks at its next step.

=head2 requires_grad_($requires_grad = 1)

Freezes the parameters, or lets them learn. They stay parameters.

=head2 register_forward_pre_hook($hook), register_forward_hook($hook)

When the module is called as a sub, C<< $hook->($module, \@inputs) >> runs before C<forward>, or
C<< $hook->($module, \@inputs, @results) >> after it. A tensor or a list of them that the hook returns takes the place of the
inputs or the results, so end a hook that only looks with a bare C<return>. Each gives a L<Tenuto::NN::Hook>.

=head2 zero_grad

Clears each parameter's gradient.

=cut
