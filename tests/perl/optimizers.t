use v5.26;
use warnings;
use experimental 'signatures';

use File::Temp    qw(tempdir);
use Tenuto        qw(compile no_grad tensor);
use Tenuto::NN    qw(load_checkpoint save_checkpoint);
use Tenuto::Optim qw(:all);
use Test::More;

package Averaging {
    use parent -norequire, 'Tenuto::Optim::Optimizer';

    sub step ($self) {
        my ($weight) = $self->parameters;
        my $mean = $self->get_state( 0, 'mean' );
        Tenuto::no_grad {
            $mean   += ( $weight->grad - $mean ) / 2;
            $weight -= $self->number('lr') * $mean;
        };
        return;
    }
}

sub leaf (@values) { return tensor( \@values, dtype => 'float64', requires_grad => 1 ) }

sub trainee () {
    my $weight    = leaf(1);
    my $optimizer = Averaging->new( custom => [$weight], lr => 0.25 );
    $optimizer->set_state( 0, mean => $weight->zeros_like );
    return $weight, $optimizer, GradScaler( 4, growth_interval => 1 ), LambdaLR( $optimizer, sub ( $epoch, $ ) { 0.5**$epoch } );
}

sub train ( $weight, $optimizer, $scaler, $schedule ) {
    $optimizer->zero_grad( set_to_none => 0 );
    $scaler->scale( $weight->square->sum )->backward;
    $scaler->step($optimizer);
    $scaler->update;
    $schedule->step;
    return [ $weight->item, $scaler->get_scale ];
}

subtest 'an optimizer and a schedule of your own, with a scaler' => sub {
    my ( $path, @first ) = ( tempdir( CLEANUP => 1 ) . '/run', trainee() );
    is_deeply train(@first), [ 0.75, 8 ];
    save_checkpoint( $path, { w => $first[0] }, @first[ 1, 2 ] );
    my $state = $first[1]->state_dict;
    is_deeply train(@first), [ 19 / 32, 16 ];
    my @resumed = trainee();
    load_checkpoint( $path, { w => $resumed[0] }, @resumed[ 1, 2 ] );
    is_deeply train(@resumed), [ 19 / 32, 16 ], 'resume from a checkpoint';
    $resumed[1]->load_state_dict($state);
    no_grad { $resumed[0]->copy_(0.75) };
    is_deeply train(@resumed), [ 19 / 32, 16 ], 'and from a state dict';
};

subtest 'two steps of your own before an update' => sub {
    my ( $weight, $optimizer, $scaler ) = trainee();
    for ( 1, 2 ) {
        $scaler->scale( $weight->set_grad(undef)->sum )->backward;
        $scaler->step($optimizer);
        is $weight->grad->item, 1;
    }
};

subtest 'a compiled step with a scaler' => sub {
    my ( $weight, $scaler ) = ( leaf(1), GradScaler(4) );
    my $optimizer = SGD( [$weight], lr => 0.25 );
    my $step      = compile(
        sub ($size) {
            $optimizer->zero_grad;
            $scaler->scale( ( $weight * $size )->sum )->backward;
            $scaler->step($optimizer);
            $scaler->update;
            return;
        }
    );
    $step->( tensor( $_, dtype => 'float64' ) ) for 1, 9**9**9, 1;
    is_deeply [ $weight->item, $scaler->get_scale ], [ 0.5, 2 ];
};

subtest 'schedules' => sub {
    my $optimizer = Adam( [ leaf(1) ] );
    my $cycle     = OneCycleLR( $optimizer, [1], 4, pct_start => 0.5, div_factor => 4 );
    is $optimizer->setting('lr'), 0.25;
    $cycle->step;
    is_deeply [ map { $optimizer->setting($_) } qw(lr beta1) ], [ 1, 0.85 ];
    my $plateau = ReduceLROnPlateau( $optimizer, factor => 0.5, patience => 0 );
    $plateau->step($_) for 2, tensor(3);
    is $optimizer->setting('lr'), 0.5;
    like eval { $plateau->step } // $@, qr/expected a metric/;

    $optimizer = SGD( [ leaf(1) ], lr => 1 );
    my $turns = SequentialLR( [ StepLR( $optimizer, 9 ), LambdaLR( $optimizer, sub ( $epoch, $ ) { $epoch + 2 } ) ], [2] );
    is_deeply [ map { ( $turns->step, $optimizer->setting('lr') ) } 1 .. 3 ], [ 1, 2, 3 ];
};

subtest 'L-BFGS' => sub {
    my $x         = leaf( 0, 0 );
    my $optimizer = LBFGS( [$x], strong_wolfe => 1 );
    my $calls     = 0;
    my $closure   = sub () {
        die "stop\n" if ++$calls == 2;
        $optimizer->zero_grad;
        my $loss = ( ( $x - [ 1, 2 ] ) * [ 1, 9 ] )->square->sum;
        $loss->backward;
        return $loss;
    };
    is eval { $optimizer->step($closure) } // $@, "stop\n";
    is $optimizer->step($closure)->item,          325;
    cmp_ok abs( $x - [ 1, 2 ] )->max->item, '<', 1e-4;
};

done_testing;
