# A text as a model reads it: the keys and values of its tokens so far, and the compiled step that adds more.
package LanguageModel::Sequence;

use v5.26;
use warnings;
use experimental 'signatures';

use Scalar::Util qw(weaken);
use Tenuto       qw(arange compile tensor zeros);

our $VERSION = '0.1.0';

my $BATCH = 512;    # tokens in one step, which bounds the memory of a long prompt

sub new ( $class, $model, %options ) {
    my ( $capacity, $most ) = ( $options{capacity}, $model->count('context_length') );
    $model->refuse("$capacity tokens are more than its context of $most") if $capacity > $most;
    my $self = bless { capacity => $capacity, length => 0, blocks => $model->count('block_count') }, $class;
    my @on   = ( device => $self->{device} = $model->device );

    for my $block ( 0 .. $self->{blocks} - 1 ) {
        my ( $heads, $width ) = $model->key_shape($block);
        push $self->{$_}->@*, zeros( [ $heads, $capacity, $width ], dtype => $options{cache_dtype} // 'float16', @on )
            for qw(keys values);
    }

    weaken( my $sequence = $self );
    $self->{step} = compile( sub (@inputs) { $sequence->_logits( $model, @inputs ) }, cache_size => 4 );
    return $self;
}

# The positions are an input, so one graph serves every step of one token.
sub _logits ( $self, $model, $ids, $positions ) {
    local $self->{positions} = $positions;
    local $self->{is_seen}   = arange( $self->{capacity}, device => $self->{device} ) <= $positions->view( -1, 1 );
    return $model->logits( $self, $ids, $positions )->view(-1);
}

sub room ($self) { return $self->{capacity} - $self->{length} }

sub clear ($self) { return $self->{length} = 0 }

# Adds one or more tokens, and gives the logits of the next.
sub feed ( $self, @ids ) {
    die 'the sequence has room for ', $self->room, ' more tokens, not ', scalar @ids, "\n" if @ids > $self->room;
    my ( $logits, @on ) = ( undef, device => $self->{device} );
    while ( my @batch = splice @ids, 0, $BATCH ) {
        $logits = $self->{step}->( tensor( \@batch, @on ), arange( $self->{length}, $self->{length} + @batch, @on ) );
        $self->{length} += @batch;
    }
    return $logits;
}

# ---- For the architectures ----

# Once the last block has its keys and values, only the last token matters.
sub needed_rows ( $self, $block, $x ) { return $block == $self->{blocks} - 1 ? $x->index('-1:') : $x }

# Takes the query, key and value as [tokens, heads, width]. Gives the needed rows of [tokens, heads * width].
sub attend ( $self, $block, $query, $key, $value ) {
    my ( $keys, $values ) = ( $self->{keys}[$block], $self->{values}[$block] );
    $keys->transpose( 0, 1 )->index( $self->{positions} )   = $key;
    $values->transpose( 0, 1 )->index( $self->{positions} ) = $value;

    my ( $asking, $is_seen ) = map { $self->needed_rows( $block, $_ ) } $query, $self->{is_seen};
    return $asking->transpose( 0, 1 )
        ->scaled_dot_product_attention( $keys, $values, attn_mask => $is_seen, enable_gqa => 1 )->transpose( 0, 1 )
        ->reshape( ( $asking->shape )[0], -1 );
}

1;
