# Trains a convolutional network on Fashion-MNIST, or on any folder of IDX files that are named like its.
#   perl fashion.pl [--data FOLDER] [--epochs N] [--device NAME] [--curve FILE.svg] [--checkpoint FILE]
# Under mpirun the ranks share each batch, and rank 0 reports and saves.
use v5.26;
use warnings;
use experimental 'signatures';

use FindBin qw($Bin);
use lib "$Bin/lib";

use Getopt::Long qw(GetOptions);
use IDX          qw(read_idx);
use Progress;
use Tenuto        qw(manual_seed no_grad);
use Tenuto::NN    qw(:all);
use Tenuto::Optim qw(AdamW StepLR);

my %option = ( data => '/usr/share/datasets/fashion-mnist', epochs => 3, device => 'cpu', curve => 'loss.svg' );
GetOptions( \%option, qw(data=s epochs=i device=s curve=s checkpoint=s) ) or exit 2;

sub examples ($name) {
    my ( $images, $labels ) = map { read_idx("$option{data}/$name-$_-ubyte") } qw(images-idx3 labels-idx1);
    return [ map { $_->to( $option{device} ) } $images->expand_dims(1), $labels->to('int64') ];
}

sub stage ( $in, $out ) {
    return Conv2d( $in, $out, 3, padding => 1, bias => 0 ), BatchNorm2d($out), ReLU(), MaxPool2d(2);
}

sub accuracy ( $model, $examples ) {
    my ( $batches, $hits ) = ( Batches( $examples, 64, shuffle => 0 ), 0 );
    $model->train(0);
    while ( my ( $images, $labels ) = $batches->next_batch ) {
        $hits += no_grad { ( $model->( $images / 255 )->argmax( axis => 1 ) == $labels )->sum->item };
    }
    return $hits / $examples->[1]->size;
}

my ( $training, $test ) = map { examples($_) } qw(train t10k);
my ( undef, undef, $height, $width ) = $training->[0]->shape;
my $classes = $training->[1]->max->item + 1;

manual_seed(1);
my $model = Sequential(
    stage( 1,  16 ),
    stage( 16, 32 ),
    Flatten(), Linear( 32 * int( $height / 4 ) * int( $width / 4 ), 128 ),
    ReLU(),    Dropout(0.1), Linear( 128, $classes ),
)->to( $option{device} );
my $rank       = Tenuto::MPI::rank();
my @parameters = $model->parameters;
my $optimizer  = AdamW( \@parameters, lr => 2e-3 );
my $schedule   = StepLR( $optimizer, 1, gamma => 0.3 );
my $batches    = Batches( $training, 64, rank => $rank, ranks => Tenuto::MPI::size() );

my $checkpoint = $option{checkpoint};
$batches->set_step( load_checkpoint( $checkpoint, $model, $optimizer, 'step' ) ) if $checkpoint && -e $checkpoint;

my $progress = Progress->new( $batches->step, $option{epochs} * $batches->count );
while ( $batches->epoch < $option{epochs} ) {
    $model->train;
    while ( my ( $images, $labels ) = $batches->next_batch ) {
        my $loss = $model->( $images / 255 )->cross_entropy($labels);
        $optimizer->zero_grad;
        Tenuto::MPI::backward( $loss, \@parameters );
        $optimizer->step;
        $progress->add( $loss->item ) if $rank == 0;
    }
    $schedule->step;
    next if $rank != 0;
    save_checkpoint( $checkpoint, $model, $optimizer, step => $batches->step ) if $checkpoint;
    $progress->report( sprintf 'epoch %d, test accuracy %.2f%%', $batches->epoch, 100 * accuracy( $model, $test ) );
}
$progress->draw( $option{curve} );
