# Recurrent and transformer layers, and hooks, as Perl has them. The core's own tests check the arithmetic.
use v5.26;
use warnings;
use experimental 'signatures';

use List::Util qw(pairkeys);
use Tenuto     qw(compile pad_sequence randn tensor);
use Tenuto::NN qw(:all);
use Test::More;

subtest 'a recurrent layer' => sub {
    my $lstm = LSTM( 3, 4, bidirectional => 1, bias => 0, batch_first => 1 );
    is_deeply [ pairkeys $lstm->named_parameters ], [qw(weight_ih_l0 weight_hh_l0 weight_ih_l0_reverse weight_hh_l0_reverse)];
    my $x = pad_sequence( randn( 5, 3 ), randn( 2, 3 ), batch_first => 1 );
    my ( $output, $h, $c ) = $lstm->( $x, lengths => [ 5, 2 ] );
    is_deeply [ map { $_->shape } $output, $c ], [ 2, 5, 8, 2, 2, 4 ];
    is_deeply $output->index('1, 1, :4')->to_array, $h->index( 0, 1 )->to_array, 'stops at each length';
    ok !$lstm->( $x, $h, $c )->allclose( scalar $lstm->($x) )->item, 'and starts from a state';
    $output->sum->backward;
    is scalar( grep { defined $_->grad } $lstm->parameters ), 4;
    like eval { $lstm->( $x, lengths => [ 6, 2 ] ); q{} } // $@, qr/\Alstm: sequence 0 has the length 6/;
};

subtest 'a cell is one step' => sub {
    my ( $rnn, $cell, $x ) = ( RNN( 2, 3, nonlinearity => 'relu' ), RNNCell( 2, 3, nonlinearity => 'relu' ), randn( 2, 2 ) );
    $cell->{$_} = $rnn->{"${_}_l0"} for qw(weight_ih weight_hh bias_ih bias_hh);
    ok $cell->( $x->index(1), $cell->( $x->index(0) ) )->allclose( $rnn->($x)->index(1) )->item;
};

subtest 'a transformer' => sub {
    my $encoder = TransformerEncoder( TransformerEncoderLayer( 4, 2, 6, bias => 0 ), 2, norm => LayerNorm(4) )->eval;
    my $decoder = TransformerDecoder( TransformerDecoderLayer( 4, 2, 6, activation => 'gelu' ), 1 );
    is_deeply [ ( pairkeys $encoder->named_parameters )[ 6, 7, 12 ] ],
        [qw(layers.1.self_attn.in_proj_weight layers.1.self_attn.out_proj.weight norm.weight)];
    my $x = randn( 3, 4 );
    ok $encoder->( $x, is_causal => 1 )->index(':2')->allclose( $encoder->( $x->index(':2'), is_causal => 1 ), atol => 1e-5 )->item;
    $decoder->( randn( 5, 4 ), $encoder->($x), tgt_is_causal => 1 )->sum->backward;
    is scalar( grep { defined $_->grad } $encoder->parameters, $decoder->parameters ), 14 + 18;
    $decoder->{layers}[0]{norm3} = RMSNorm(4);
    like eval { $decoder->( $x, $x ); q{} } // $@, qr/its norm3 has to be a LayerNorm/;
};

subtest 'hooks, which a compiled module notices' => sub {
    my ( $model, $x, $seen ) = ( Sequential( ReLU() ), tensor( [ 1.5, -2 ] ) );
    my $compiled = compile($model);
    is_deeply $compiled->($x)->to_array, [ 1.5, 0 ];
    my $before = $model->{0}->register_forward_pre_hook( sub ( $, $inputs ) { -$inputs->[0] } );
    $model->register_forward_hook( sub ( $, $, $output ) { $seen = $output; return } );
    $model->register_forward_hook( sub ( $, $, $output ) { $output + 1 } );
    is_deeply [ map { $_->to_array } $model->($x), $compiled->($x), $compiled->( $x * 2 ), $seen ],
        [ [ 1, 3 ], [ 1, 3 ], [ 1, 5 ], [ 0, 4 ] ];
    $before->remove for 1 .. 2;
    is_deeply $compiled->($x)->to_array, [ 2.5, 1 ];
};

done_testing;
