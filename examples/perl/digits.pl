# Trains a small network on handwritten digits: perl digits.pl ../data/digits.csv [DEVICE]
use v5.26;
use warnings;
use autodie;
use experimental 'signatures';

use Tenuto      qw(tensor zeros randn manual_seed no_grad);
use Time::HiRes qw(time);

my ( $PIXELS, $HIDDEN,  $CLASSES ) = ( 64, 64, 10 );
my ( $EPOCHS, $BATCHES, $RATE )    = ( 60, 24, 0.3 );

sub scores ( $weights, $rows ) {
    my ( $w1, $b1, $w2, $b2 ) = @$weights;
    my $pixels = $rows->slice( 1, stop => $PIXELS ) / 16;
    return ( $pixels->matmul($w1) + $b1 )->relu->matmul($w2) + $b2;
}

sub cross_entropy ( $weights, $rows ) {
    my $is_label = $rows->slice( 1, start => $PIXELS ) == tensor( [ 0 .. $CLASSES - 1 ], device => $rows->device );
    return -( scores( $weights, $rows )->log_softmax( axis => 1 ) * $is_label )->sum( axis => 1 )->mean;
}

open my $file, '<', shift // die "usage: perl digits.pl digits.csv [DEVICE]\n";
my @table = map { [ split /,/ ] } <$file>;
close $file;
my $device   = shift // 'cpu';
my $thirds   = tensor( \@table, dtype => 'float32', device => $device )->view( -1, 3, $PIXELS + 1 );
my $training = $thirds->slice( 1, stop => 2 )->reshape( -1, $PIXELS + 1 );
my $held_out = $thirds->select( 1, 2 );

manual_seed(1);
my @weights =
    ( randn( [ $PIXELS, $HIDDEN ] ) / 8, zeros($HIDDEN), randn( [ $HIDDEN, $CLASSES ] ) / 8, zeros($CLASSES) );
$_ = $_->to($device)->requires_grad_ for @weights;

STDOUT->autoflush;
my $start = time;
for my $epoch ( 1 .. $EPOCHS ) {
    for my $batch ( 0 .. $BATCHES - 1 ) {
        cross_entropy( \@weights, $training->slice( 0, start => $batch, step => $BATCHES ) )->backward;
        no_grad {
            for my $weight (@weights) {
                $weight -= $weight->grad * $RATE;
                $weight->clear_grad;
            }
        };
    }
    printf "epoch %d loss %.6f\n", $epoch, cross_entropy( \@weights, $training ) if $epoch % 10 == 0;
}
my $seconds = time - $start;

my $is_right = scores( \@weights, $held_out )->argmax( axis => 1 ) == $held_out->select( 1, $PIXELS );
printf "accuracy %.4f seconds %.3f\n", $is_right->mean, $seconds;
