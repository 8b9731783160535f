# The Llama architecture: RMS norms, rotary positions, grouped heads and a gated feed-forward network.
package LanguageModel::Llama;

use v5.26;
use warnings;
use experimental 'signatures';

use Tenuto qw(arange);

our $VERSION = '0.1.0';

sub logits ( $model, $sequence, $ids, $positions ) {
    my ( $width, $head_width ) = ( $model->count('embedding_length'), $model->head_width );
    my $eps    = $model->setting('attention.layer_norm_rms_epsilon');
    my @rotary = ( positions => $positions->view( -1, 1 ), style => 'interleaved', rotation_of($model) );

    my $norm  = sub ( $layer, $x ) { $x->rms_norm( [$width], weight => $model->weight($layer), eps => $eps ) };
    my $heads = sub ( $layer, $x ) { $model->linear( $layer, $x )->view( $ids->size, -1, $head_width ) };

    my $x = $model->look_up( token_embd => $ids );
    for my $block ( 0 .. $model->count('block_count') - 1 ) {
        my $h = $norm->( "blk.$block.attn_norm", $x );
        my ( $query, $key, $value ) = map { $heads->( "blk.$block.attn_$_", $h ) } qw(q k v);
        $_ = $_->rotary_embedding(@rotary) for $query, $key;
        $h = $sequence->attend( $block, $query, $key, $value );
        $x = $sequence->needed_rows( $block, $x ) + $model->linear( "blk.$block.attn_output", $h );

        $h = $norm->( "blk.$block.ffn_norm", $x );
        $h = $model->linear( "blk.$block.ffn_gate", $h )->silu * $model->linear( "blk.$block.ffn_up", $h );
        $x = $x + $model->linear( "blk.$block.ffn_down", $h );
    }
    return $model->linear( output => $norm->( output_norm => $x ) );
}

# Llama 3 turns its slow pairs more slowly still, by divisors that are a tensor of the file.
sub rotation_of ($model) {
    my $scaling = $model->setting( 'rope.scaling.type', 'none' );
    $model->refuse("the rotary scaling '$scaling' is not supported") if $scaling ne 'none';
    my $base     = $model->setting( 'rope.freq_base', 10_000 );
    my $width    = $model->count( 'rope.dimension_count', $model->head_width );
    my $divisors = $model->tensor_if_any('rope_freqs.weight') // return ( width => $width, base => $base );
    my $evens    = arange( 0, $width, 2, device => $model->device );
    return ( width => $width, frequencies => $base**( $evens / -$width ) / $divisors );
}

1;
