# Lists of real numbers, and the layers that have more than one input, result or operation.
use v5.26;
use warnings;

use Tenuto     qw(:all);
use Tenuto::NN qw(:all);
use Test::More;

my $x = tensor( [ [ [ 1, 4, 3, 2 ] ] ], dtype => 'float32' );

is_deeply $x->interpolate( scale_factor => 0.5, mode => 'nearest-exact' )->to_array,     [ [ [ 4, 2 ] ] ];
is_deeply [ Upsample( scale_factor => [ 1.5, 2 ] )->forward( ones( 1, 1, 2, 2 ) )->shape ], [ 1, 1, 3, 4 ];
is_deeply [ Upsample(7)->forward($x)->shape ],                                             [ 1, 1, 7 ];

my @pooled = MaxPool1d( 2, return_indices => 1 )->forward($x);
is_deeply MaxUnpool1d(2)->forward(@pooled)->to_array, [ [ [ 0, 4, 3, 0 ] ] ];
is_deeply [ MaxUnpool1d(2)->forward( @pooled, 5 )->shape ], [ 1, 1, 5 ];

my $image = randn( 1, 1, 4, 4 );
my @moves = ( Flatten(), Unflatten( 1, [ 1, -1, 4 ] ), PixelUnshuffle(2), PixelShuffle(2), Unfold( 2, stride => 2 ), Fold( 4, 2, stride => 2 ) );
is_deeply Sequential(@moves)->forward($image)->to_array, $image->to_array;

my $conv = Conv1d( 1, 1, 1, padding => 1, bias => 0, padding_mode => 'reflect' );
$conv->{weight} = ones( 1, 1, 1 );
is_deeply $conv->forward($x)->to_array, [ [ [ 4, 1, 4, 3, 2, 3 ] ] ];

is_deeply InstanceNorm1d( 1, eps => 0 )->forward( tensor( [ [ 1.5, 3.5 ] ] ) )->to_array, [ [ -1, 1 ] ];

done_testing;
