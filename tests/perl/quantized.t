# Quantized tensors in Perl, and through the interface of Lugh.
use v5.26;
use warnings;
use experimental 'signatures';

use List::Util qw(max);
use Storable   qw(freeze thaw);
use Tenuto     qw(tensor from_packed from_blocks arange);
use Tenuto::Lugh;
use Tenuto::Lugh::Quant qw(F32 F16 Q4_0 Q4_K all_types type_from_name type_name is_quantized row_size dtype_of);
use Test::More;

sub croaks ( $code, $message ) {
    return like eval { $code->(); 'no error' } // $@, qr/\A\Q$message\E.* at \S*quantized\.t line \d+\.$/;
}

sub near ( $values, $expected, $tolerance ) {
    return cmp_ok max( map { abs $values->[$_] - $expected->[$_] } keys @$expected ), '<=', $tolerance;
}

sub waves ($count) { return arange( $count, dtype => 'float32' )->sin }

subtest 'bytes go out and in' => sub {
    my $block = pack 'v c32', 0x3800, -16 .. 15;
    my $x     = from_packed( $block, [ 1, 32 ], dtype => 'q8_0' );
    is_deeply [ $x->dtype, $x->block_axis, $x->T->block_axis, waves(1)->block_axis ], [ 'q8_0', 1, 0, undef ];
    is_deeply $x->to_array,                                                           [ [ map { $_ / 2 } -16 .. 15 ] ];
    is $x->to_packed,                                      $block;
    is from_blocks( $x->to_blocks, 'q8_0' )->to_packed,    $block;
    is tensor( [ (1) x 32 ], dtype => 'q4_0' )->sum->item, 32;
    croaks sub { from_packed( $block, [64], dtype => 'q8_0' ) }, 'from_packed: [68] of uint8 takes 68 bytes, not 34';
    croaks sub { $x += 1 },                                      'add: the destination [1, 32] is quantized';
};

subtest 'Storable keeps the blocks' => sub {
    my $x = waves(512)->view( 2, 256 )->astype('q4_k');
    for my $view ( $x, $x->T ) {
        my $new = thaw( freeze($view) );
        is_deeply [ map { $new->$_ } qw(dtype block_axis to_array) ], [ 'q4_k', $view->block_axis, $view->to_array ];
    }
};

subtest "Lugh's types" => sub {
    is join( q{ }, map { type_name($_) } all_types ),
        'f32 f16 q4_0 q4_1 q5_0 q5_1 q8_0 q8_1 q2_K q3_K q4_K q5_K q6_K q8_K iq4_nl iq4_xs bf16 mxfp4';
    is_deeply [ type_from_name('Q4_K'), dtype_of(Q4_K), row_size( Q4_K, 512 ), is_quantized(F16) ],
        [ 12, 'q4_k', 288, 0 ];
    croaks sub { type_from_name('Q4_K_M') }, 'type_from_name: Q4_K_M is a recipe for a whole file';
};

subtest 'every type takes part in operations' => sub {
    my $context = Tenuto::Lugh::Context->new;
    my ( $source, $inputs ) =
        map { Tenuto::Lugh::Tensor->from_tenuto( $context, waves( 256 * $_ )->view( $_, 256 ) ) } 3, 2;
    for my $type (all_types) {
        my $weights = $source->quantize( $context, $type );
        is_deeply [ $weights->type, $weights->nbytes, $weights->shape ], [ $type, 3 * row_size( $type, 256 ), 256, 3 ];
        near [ $weights->get_f32 ], [ $source->get_f32 ], 0.45;
        my @results =
            map { [ Tenuto::Lugh::Ops::mul_mat( $context, $_, $inputs ), Tenuto::Lugh::Ops::mul( $context, $_, $_ ) ] }
            $weights, $weights->dequantize($context);
        my $graph = Tenuto::Lugh::Graph->new($context);
        $graph->build_forward($_) for map { @$_ } @results;
        $graph->compute($context);
        near map( { [ $_->[0]->get_f32 ] } @results ), 0.3;
        near map( { [ $_->[1]->get_f32 ] } @results ), 0;
    }
};

subtest 'a graph sees new blocks' => sub {
    my $context = Tenuto::Lugh::Context->new;
    my $x       = Tenuto::Lugh::Tensor->new( $context, Q4_0, 32 );
    is $context->used_mem, 256 + 18;
    my $sum   = Tenuto::Lugh::Ops::add( $context, $x, $x );
    my $graph = Tenuto::Lugh::Graph->new($context);
    $graph->build_forward($sum);
    for my $value ( 1, 4 ) {
        $x->set_f32( ($value) x 32 );
        $graph->compute($context);
        is_deeply [ $sum->type, $sum->get_f32 ], [ F32, ( 2 * $value ) x 32 ];
    }
    croaks sub { $x->quantize( $context, Q4_K ) }, 'quantize: a row of 32 does not divide into q4_K blocks of 256';
    croaks sub { Tenuto::Lugh::Tensor->new( $context, 99, 32 ) },            'new: no type has the id 99';
    croaks sub { Tenuto::Lugh::Tensor->from_tenuto( $context, arange(3) ) }, 'from_tenuto: no type is int64';
};

done_testing;
