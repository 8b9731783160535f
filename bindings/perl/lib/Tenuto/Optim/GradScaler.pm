package Tenuto::Optim::GradScaler;

use v5.26;
use warnings;
use experimental 'signatures';

use Scalar::Util             qw(blessed);
use Tenuto::Native           qw(arguments fail);
use Tenuto::Optim::Optimizer ();

our $VERSION = '0.1.0';

sub new ( $class, @arguments ) {
    my @defaults = ( init_scale => 2**16, growth_factor => 2, backoff_factor => 0.5, growth_interval => 2000 );
    my %given    = arguments( GradScaler => [], \@defaults, @arguments );
    my $handle = Tenuto::Native::tensor_scaler_create( @given{qw(init_scale growth_factor backoff_factor growth_interval)} );
    return bless { handle => $handle }, $class;
}

sub _handles ( $self, $function, $optimizer ) {
    fail( $function, 'expected an optimizer' ) if !blessed $optimizer || !$optimizer->isa('Tenuto::Optim::Optimizer');
    return $self->{handle}, $optimizer->{handle};
}

sub scale   ( $self, $loss )      { return Tenuto::Native::tensor_scaler_scale( $self->{handle}, $loss ) }
sub unscale ( $self, $optimizer ) { return Tenuto::Native::tensor_scaler_unscale( _handles( $self, scaler_unscale => $optimizer ) ) }
sub attach  ( $self, $optimizer ) { return Tenuto::Native::tensor_scaler_attach( _handles( $self, scaler_attach => $optimizer ) ) }

sub step ( $self, $optimizer ) {
    my @handles = _handles( $self, scaler_step => $optimizer );
    return Tenuto::Native::tensor_scaler_step(@handles) if $optimizer->can('step') == \&Tenuto::Optim::Optimizer::step;
    $optimizer->step if !$self->unscale($optimizer)->item;

    # The library has not seen that step. Clearing the gradients tells it that the next ones are scaled.
    my @kept = grep { defined $_->[1] } map { [ $_, scalar $_->grad ] } $optimizer->parameters;
    Tenuto::Native::tensor_optimizer_zero_grad( $handles[1] );
    $_->[0]->set_grad( $_->[1] ) for @kept;
    return;
}

sub update    ($self)           { return Tenuto::Native::tensor_scaler_update( $self->{handle} ) }
sub get_state ($self)           { return Tenuto::Native::tensor_scaler_state( $self->{handle} ) }
sub set_state ( $self, $state ) { return Tenuto::Native::tensor_scaler_set_state( $self->{handle}, $state ) }
sub get_scale ($self)           { return $self->get_state->to_array->[0] }

sub STORABLE_freeze (@) { return fail( freeze => 'a scaler cannot be stored or cloned; use save_checkpoint' ) }

1;

__END__

=head1 NAME

Tenuto::Optim::GradScaler - keeps small float16 gradients from vanishing

=head1 SYNOPSIS

    use Tenuto        qw(ones);
    use Tenuto::Optim qw(SGD GradScaler);

    my $weight    = ones( 2, requires_grad => 1 );
    my $optimizer = SGD( [$weight] );
    my $scaler    = GradScaler();

    $scaler->scale( $weight->sum )->backward;
    $scaler->step($optimizer);
    $scaler->update;

=head1 DESCRIPTION

It multiplies a loss by a scale, and skips the steps whose gradients overflow. It never waits for a GPU, and may be part of
a compiled sub. Give it to C<save_checkpoint> and C<load_checkpoint> after its optimizers.

=head1 METHODS

=head2 new

What C<GradScaler> of L<Tenuto::Optim> calls.

=head2 scale($loss)

The loss times the scale.

=head2 unscale($optimizer)

Divides its gradients by the scale before the step does, as clipping needs. It returns a C<bool> tensor: whether one of
them is not finite.

=head2 step($optimizer)

Does that if it has not been done, and takes the step unless a gradient is not finite. Only a step of your own has to wait
for the device, to know that.

=head2 update

Moves the scale, once all the optimizers have stepped.

=head2 attach($optimizer)

Makes it part of that one's C<state_dict>, as a step also does.

=head2 get_scale, get_state, set_state($state)

The scale, and a tensor of all its state.

=cut
