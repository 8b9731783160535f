# Trains a small network on this rank's share of one batch, and prints each step's loss over the whole of it.
use v5.26;
use warnings;

use Tenuto qw(randn manual_seed no_grad);

my ( $rank, $size ) = ( Tenuto::MPI::rank(), Tenuto::MPI::size() );

manual_seed(1);
my $inputs  = randn( [ 64, 10 ] )->slice( 0, start => $rank, step => $size );
my $targets = $inputs->sum( axis => 1, keepdims => 1 )->tanh;

# The ranks start apart.
manual_seed( 2 + $rank );
my @weights = map { ( randn($_) * 0.3 )->requires_grad_ } [ 10, 16 ], [16], [ 16, 1 ];
Tenuto::MPI::broadcast_parameters( \@weights );

for my $step ( 1 .. 30 ) {
    my $hidden = ( $inputs->matmul( $weights[0] ) + $weights[1] )->tanh;
    my $loss   = ( $hidden->matmul( $weights[2] ) - $targets )->square->mean;
    $_->clear_grad for @weights;
    if ( $step % 2 ) {
        Tenuto::MPI::backward( $loss, \@weights );
    }
    else {
        $loss->backward;
        Tenuto::MPI::average_gradients( \@weights );
    }
    no_grad { $_ -= 0.1 * $_->grad for @weights };
    my $whole = Tenuto::MPI::all_reduce( $loss, 'mean' );
    say $whole->item if $rank == 0;
}
