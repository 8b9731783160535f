# The lists of weights that the operations of recurrent and transformer layers take. Nothing here is for users.
package Tenuto::NN::Weights;

use v5.26;
use warnings;
use experimental 'signatures';

use List::Util     qw(pairmap);
use Tenuto         qw(initial_recurrent_weight);
use Tenuto::Native qw(fail);

# The pairs for a new layer's hash: its parameters, and their keys in order.
sub recurrent ( $gates, @sizes ) {
    my ( $inputs, $hidden, $layers, $bias, $bidirectional, $projected ) = @sizes;
    my @keys    = split /\0/, Tenuto::Native::tensor_recurrent_keys( $layers, $bias, $bidirectional, $projected );
    my @options = ( bias => $bias, bidirectional => $bidirectional, proj_size => $projected, requires_grad => 1 );
    my @pairs   = map { $keys[$_] => initial_recurrent_weight( $_, $gates, $inputs, $hidden, @options ) } keys @keys;
    return @pairs, _keys => \@keys;
}

# The operation runs in the part's place, so it would miss what a hook or another class does.
sub _of_part ( $layer, $name, $part, $kind ) {
    fail( ref $layer, "its $name has to be a $kind with no hooks, since only its weights are used" )
        if ref $part ne "Tenuto::NN::$kind" || $part->{_forward_hooks};
    return @$part{qw(weight bias)} if $kind ne 'MultiheadAttention';
    return @$part{qw(in_proj_weight in_proj_bias)}, _of_part( $layer, "$name.out_proj", $part->{out_proj}, 'Linear' );
}

sub of_parts ( $layer, @kinds ) {
    return [ grep { defined } pairmap { _of_part( $layer, $a, $layer->{$a}, $b ) } @kinds ];
}

1;
