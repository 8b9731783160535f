package Tenuto::Optim;

use v5.26;
use warnings;
use experimental 'signatures';

use Exporter                 qw(import);
use List::Util               qw(pairkeys);
use Tenuto::Native           qw(arguments);
use Tenuto::Optim::GradScaler ();
use Tenuto::Optim::Optimizer ();
use Tenuto::Optim::Schedule  ();

our $VERSION = '0.1.0';

our @EXPORT_OK = (
    qw(SGD Adam AdamW RMSprop LBFGS GradScaler clip_grad_norm clip_grad_value),
    qw(StepLR CosineAnnealingLR LinearLR LambdaLR OneCycleLR ReduceLROnPlateau ChainedScheduler SequentialLR),
);
our %EXPORT_TAGS = ( all => \@EXPORT_OK );

sub SGD     (@arguments) { return Tenuto::Optim::Optimizer->new( sgd     => @arguments ) }
sub Adam    (@arguments) { return Tenuto::Optim::Optimizer->new( adam    => @arguments ) }
sub AdamW   (@arguments) { return Tenuto::Optim::Optimizer->new( adamw   => @arguments ) }
sub RMSprop (@arguments) { return Tenuto::Optim::Optimizer->new( rmsprop => @arguments ) }
sub LBFGS   (@arguments) { return Tenuto::Optim::Optimizer->new( lbfgs   => @arguments ) }

sub GradScaler (@arguments) { return Tenuto::Optim::GradScaler->new(@arguments) }

sub StepLR (@arguments) {
    my %given = arguments( StepLR => [qw(optimizer step_size)], [ gamma => 0.1 ], @arguments );
    return Tenuto::Optim::Schedule->new( step => @given{qw(optimizer step_size gamma)} );
}

sub CosineAnnealingLR (@arguments) {
    my %given = arguments( CosineAnnealingLR => [qw(optimizer t_max)], [ eta_min => 0 ], @arguments );
    return Tenuto::Optim::Schedule->new( cosine => @given{qw(optimizer t_max eta_min)} );
}

sub LinearLR (@arguments) {
    my @defaults = ( start_factor => 1 / 3, end_factor => 1, total_iters => 5 );
    my %given    = arguments( LinearLR => ['optimizer'], \@defaults, @arguments );
    return Tenuto::Optim::Schedule->new( linear => @given{qw(optimizer start_factor end_factor total_iters)} );
}

sub LambdaLR ( $optimizer, $code ) { return Tenuto::Optim::Schedule->following( $optimizer, $code ) }

sub OneCycleLR (@arguments) {
    my @defaults = (
        pct_start        => 0.3,
        anneal_strategy  => 'cos',
        base_momentum    => 0.85,
        max_momentum     => 0.95,
        div_factor       => 25,
        final_div_factor => 1e4,
        three_phase      => 0,
    );
    my @required = qw(optimizer max_lr total_steps);
    my %given    = arguments( OneCycleLR => \@required, \@defaults, @arguments );
    return Tenuto::Optim::Schedule->new( one_cycle => @given{ @required, pairkeys @defaults } );
}

sub ReduceLROnPlateau (@arguments) {
    my @defaults = (
        mode           => 'min',
        factor         => 0.1,
        patience       => 10,
        threshold      => 1e-4,
        threshold_mode => 'rel',
        cooldown       => 0,
        min_lr         => 0,
        eps            => 1e-8,
    );
    my %given = arguments( ReduceLROnPlateau => ['optimizer'], \@defaults, @arguments );
    return Tenuto::Optim::Schedule->new( plateau => @given{ 'optimizer', pairkeys @defaults } );
}

sub ChainedScheduler (@schedules)                { return Tenuto::Optim::Schedule->together(@schedules) }
sub SequentialLR     ( $schedules, $milestones ) { return Tenuto::Optim::Schedule->in_turn( $schedules, $milestones ) }

sub clip_grad_norm (@arguments) {
    my %given = arguments( clip_grad_norm => [qw(parameters max_norm)], [ norm_type => 2 ], @arguments );
    return Tenuto::Native::tensor_clip_grad_norm( @given{qw(parameters max_norm norm_type)} );
}

sub clip_grad_value ( $parameters, $limit ) { return Tenuto::Native::tensor_clip_grad_value( $parameters, $limit ) }

1;

__END__

=head1 NAME

Tenuto::Optim - optimizers, schedules and clipping

=head1 SYNOPSIS

    use Tenuto        qw(randn);
    use Tenuto::NN    qw(Linear);
    use Tenuto::Optim qw(AdamW LinearLR CosineAnnealingLR SequentialLR clip_grad_norm);

    my $model     = Linear( 4, 1 );
    my $optimizer = AdamW( [ $model->parameters ], lr => 3e-4 );
    my $schedule  = SequentialLR( [ LinearLR( $optimizer, 0.1, 1, 100 ), CosineAnnealingLR( $optimizer, 900 ) ], [100] );

    $optimizer->zero_grad;
    $model->( randn( 8, 4 ) )->square->mean->backward;
    clip_grad_norm( [ $model->parameters ], 1 );
    $optimizer->step;
    $schedule->step;

=head1 DESCRIPTION

The names, defaults and arithmetic are PyTorch's. Each function is exported on request, or with C<:all>.

=head1 OPTIMIZERS

Each returns a L<Tenuto::Optim::Optimizer>. C<$parameters> is an array of tensors, or of groups. All but LBFGS take
C<< maximize => 0 >> too.

=head2 SGD($parameters, lr => 0.001, momentum => 0, dampening => 0, weight_decay => 0, nesterov => 0)

Stochastic gradient descent.

=head2 Adam($parameters, lr => 0.001, beta1 => 0.9, beta2 => 0.999, eps => 1e-8, weight_decay => 0, amsgrad => 0)

Steps that running means of the gradient and of its square scale. Weight decay adds to the gradient.

=head2 AdamW($parameters, %as_for_adam)

Adam, with a weight decay, by default 0.01, that shrinks the parameters directly.

=head2 RMSprop($parameters, lr => 0.01, alpha => 0.99, eps => 1e-8, weight_decay => 0, momentum => 0, centered => 0)

Steps that a running mean of the gradient's square scales.

=head2 LBFGS($parameters, lr => 1, max_iter => 20, max_eval => 0, tolerance_grad => 1e-7, tolerance_change => 1e-9, history_size => 100, strong_wolfe => 0)

A quasi-Newton method for smooth losses, over one group, whose C<step> takes a sub. A C<max_eval> of 0 is 5/4 of
C<max_iter>. C<strong_wolfe> switches on a line search.

=head2 GradScaler(init_scale => 65536, growth_factor => 2, backoff_factor => 0.5, growth_interval => 2000)

Returns a L<Tenuto::Optim::GradScaler>, for training in float16.

=head1 SCHEDULES

Each returns a L<Tenuto::Optim::Schedule>. It lives in its optimizer, and so in that one's checkpoints.

=head2 StepLR($optimizer, $step_size, gamma => 0.1)

Multiplies the learning rates by C<gamma> once in every C<$step_size> epochs.

=head2 CosineAnnealingLR($optimizer, $t_max, eta_min => 0)

Lowers them along half a cosine, to C<eta_min> at epoch C<$t_max>.

=head2 LinearLR($optimizer, start_factor => 1/3, end_factor => 1, total_iters => 5)

A warm-up: multiplies them by a factor that goes in a line to C<end_factor> at epoch C<total_iters>.

=head2 LambdaLR($optimizer, $sub)

A schedule of your own: multiplies each group's rate by C<< $sub->($epoch, $group) >>.

=head2 OneCycleLR($optimizer, $max_lr, $total_steps, pct_start => 0.3, anneal_strategy => 'cos', base_momentum => 0.85, max_momentum => 0.95, div_factor => 25, final_div_factor => 1e4, three_phase => 0)

Raises them to C<$max_lr>, which may be an array with one for each group, and then lowers them far below their start. The
momentum does the opposite, unless both its bounds are 0.

=head2 ReduceLROnPlateau($optimizer, mode => 'min', factor => 0.1, patience => 10, threshold => 1e-4, threshold_mode => 'rel', cooldown => 0, min_lr => 0, eps => 1e-8)

Multiplies them by C<factor> once the metric that its C<step> is given has not improved for more than C<patience> epochs.

=head2 ChainedScheduler(@schedules)

Applies several in every epoch.

=head2 SequentialLR($schedules, $milestones)

Applies those of an array one after another. Each milestone is the epoch at which the next takes over.

=head1 CLIPPING

=head2 clip_grad_norm($parameters, $max_norm, norm_type => 2)

Scales the gradients so that together they have a norm of at most C<$max_norm>, and returns the norm that they had.

=head2 clip_grad_value($parameters, $limit)

Holds each element of the gradients between C<-$limit> and C<$limit>.

=cut
