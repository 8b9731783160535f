# Tokenizers and embedders, with Perl's strings and options.
use v5.26;
use utf8;
use warnings;
use experimental 'signatures';

use Errno      qw(ENOENT);
use File::Temp ();
use JSON::PP   qw(encode_json);
use Tenuto     qw(ones save tensor with_progress zeros);
use Tenuto::Embedder;
use Tenuto::Tokenizer;
use Test::More;
use Time::HiRes ();

my $folder = File::Temp->newdir;
my @tokens = ( '?', '<s>', 'café', '中', "a\0b" );
my %sizes  = ( vocab_size => 5, hidden_size => 2, max_position_embeddings => 4, type_vocab_size => 1 );
my %files  = (
    'modules.json' => [ map { { path => q{}, type => "sentence_transformers.models.$_" } } qw(Transformer Pooling) ],
    'config.json'  => { model_type => 'bert', num_attention_heads => 1, num_hidden_layers => 0, %sizes },
    'tokenizer.json' => {
        added_tokens   => [ { content => '<s>', special => \1 } ],
        pre_tokenizer  => { type => 'WhitespaceSplit' },
        post_processor => { type => 'BertProcessing', cls => [ '<s>', 1 ], sep => [ '<s>', 1 ] },
        truncation     => { max_length => 4 },
        model          => { type => 'WordPiece', unk_token => '?', vocab => { map { $tokens[$_] => $_ } keys @tokens } },
    },
);
for my $name ( keys %files ) {
    open my $file, '>', "$folder/$name" or BAIL_OUT("$name: $!");
    print {$file} encode_json( $files{$name} );
    close $file;
}

# The norm makes each token [1, -1] or [-1, 1].
my %weights = (
    'word_embeddings.weight'       => tensor( [ map { [ $_, 0 ] } 1, 1, -1, 1, 1 ], dtype => 'float32' ),
    'position_embeddings.weight'   => zeros( 4, 2 ),
    'token_type_embeddings.weight' => zeros( 1, 2 ),
    'LayerNorm.weight'             => ones(2),
    'LayerNorm.bias'               => zeros(2),
);
save( { map { ( "embeddings.$_" => $weights{$_} ) } keys %weights }, "$folder/model.safetensors" );

sub error_of ($code) {
    return eval { $code->(); 1 } ? 'no error' : $@;
}

my $tokenizer = Tenuto::Tokenizer->load($folder);
my $text      = "caf\xE9 中 a\0b";
is_deeply $tokenizer->encode($text), [ 1, 2, 3, 1 ], 'a text is characters, and is cut as the file says';
is_deeply $tokenizer->encode( $text, truncation => 0, add_special_tokens => 0 ), [ 2, 3, 4 ], 'or not, and may hold NULs';
is_deeply $tokenizer->encode( "caf\xE9 x", max_length => 3 ), [ 1, 2, 1 ], 'a string need not be upgraded';
is_deeply $tokenizer->encode( '<s>', split_special_tokens => 1 ), [ 1, 0, 1 ], 'plain text spells no special token';
is_deeply [ map { $_->to_array } $tokenizer->encode_batch( [ '中', q{} ] ) ],
    [ [ [ 1, 3, 1 ], [ 1, 1, 0 ] ], [ [ 1, 1, 1 ], [ 1, 1, 0 ] ] ], 'a batch is ids and a mask';
is $tokenizer->decode( [ 1, 2, 3, 4 ] ), $text, 'decoding gives characters';
is $tokenizer->decode( tensor( [1], dtype => 'int32' ), skip_special_tokens => 0 ), '<s>', 'of a tensor too';
is $tokenizer->decode( [] ), q{}, 'and of nothing';
is_deeply [ $tokenizer->size, $tokenizer->token_to_id('中'), $tokenizer->id_to_token(2) ], [ 5, 3, 'café' ], 'the vocabulary';

my $embedder = Tenuto::Embedder->load( $folder, weights => 'bfloat16' );
is_deeply $embedder->embed( [ '中', 'café café' ] )->multiply(100)->round->to_array, [ [ 100, -100 ], [ 0, 0 ] ], 'embedding';
is_deeply [ $embedder->width, $embedder->max_length ], [ 2, 4 ], 'its sizes';

like error_of( sub { $embedder->embed('a text') } ),       qr/expected a reference to an array/, 'one text is no list';
like error_of( sub { $embedder->embed( [undef] ) } ),      qr/expected text, not undef/,         'undef is no text';
like error_of( sub { $tokenizer->encode( 'a', b => 1 ) } ), qr/unknown option "b"/,              'an unknown option';
like error_of( sub { $tokenizer->decode( [1.5] ) } ),      qr/a whole number/,                            'a fraction is no id';
like error_of( sub { scalar $tokenizer->encode_batch( [] ) } ), qr/list context/, 'the mask is not taken for the ids';

my @reports;
with_progress { $embedder->embed( [ '中', '中' ] ) } sub (@report) { push @reports, "@report" };
is_deeply \@reports, [ 'embed 0 2', 'embed 2 2' ], 'progress';
is_deeply error_of( sub { with_progress { Tenuto::Embedder->load($folder) } sub (@) { die ['enough'] } } ), ['enough'],    ## no critic (RequireCarping)
    'a report that dies cancels';
{
    my $texts = [ ('中') x 1_000_000 ];
    local $SIG{ALRM} = sub (@) { die "interrupted\n" };
    my $reached;
    my $start = sub ( $, $done, $ ) { Time::HiRes::ualarm(1000) if !( $reached = $done ) };
    is error_of( sub { with_progress { $embedder->embed($texts) } $start } ), "interrupted\n", 'so does a handler';
    cmp_ok $reached, '<', scalar @$texts, 'before the end';
}

local $ENV{HF_HUB_CACHE} = "$folder";
like error_of( sub { Tenuto::Embedder->load('owner/model') } ), qr{run: hf download owner/model at }, 'a missing name';
is 0 + $!, ENOENT, 'sets $!';

done_testing;
