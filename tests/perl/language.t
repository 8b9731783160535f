# Language models, with Perl's strings and options.
use v5.26;
use utf8;
use warnings;
use experimental 'signatures';

use File::Temp ();
use JSON::PP   qw(encode_json);
use Tenuto     qw(eye ones save tensor zeros);
use Tenuto::LanguageModel;
use Test::More;

my $folder = File::Temp->newdir;
my @tokens = qw(é 0 中 </s>);
my %sizes  = map { $_ => 4 } qw(vocab_size hidden_size intermediate_size);
my %files  = (
    'config.json' => { model_type => 'llama', num_attention_heads => 1, num_hidden_layers => 1, eos_token_id => 3, %sizes },
    'tokenizer_config.json' => { chat_template => '{{ messages[-1].content if enable_thinking is undefined else 0 }}' },
    'tokenizer.json'        => { decoder => { type => 'Fuse' }, model => { merges => [], vocab => { map { $tokens[$_] => $_ } keys @tokens } } },
);
for my $name ( keys %files ) {
    open my $file, '>', "$folder/$name" or BAIL_OUT("$name: $!");
    print {$file} encode_json( $files{$name} );
    close $file;
}

# Each token is followed by the next.
my %weights = (
    embed_tokens => eye(4),
    norm         => ones(4),
    lm_head      => 50 * eye(4)->roll( [1], [0] ),
    ( map { ( "layers.0.${_}_layernorm" => ones(4) ) } qw(input post_attention) ),
    map { ( "layers.0.${_}_proj" => zeros( 4, 4 ) ) } ( map { "self_attn.$_" } qw(q k v o) ), map { "mlp.$_" } qw(gate up down),
);
save( { map { ( "$_.weight" => $weights{$_} ) } keys %weights }, "$folder/model.safetensors" );

sub error_of ($code) {
    return eval { $code->(); 1 } ? 'no error' : $@;
}

my $model = Tenuto::LanguageModel->load( $folder, weights => 'bfloat16', cache => 'float16', mmap => 1 );
my $hello = [ { role => 'user', content => "\xE9" } ];
is $model->generate("\xE9"), '0中', 'a text is characters';
is $model->generate( tensor( [0] ), stop => '中' ), '0', 'ids, and a stop string';
is_deeply $model->generate( [ '0', [0] ], max_tokens => 4, ignore_end => 'yes', seed => 1 ), [ '中</s>é0', '0中</s>é' ], 'a batch';
is $model->chat($hello), '0中', 'a chat';
is_deeply $model->chat( [ $hello, $hello ], enable_thinking => 0 ), [ '中', '中' ], 'a batch of them';
is_deeply $model->encode_chat($hello), [0], 'its prompt';

my ( $stream, @pieces ) = $model->stream($hello);
while ( defined( my $piece = $stream->next ) ) { push @pieces, $piece }
is_deeply [ @pieces, $stream->text, $stream->ids, $stream->finish_reason ], [ '0', '中', '0中', [ 1, 2, 3 ], 'end' ], 'a stream';
is_deeply $model->logits( [ 2, 0 ] )->argmax(1)->to_array, [ 3, 1 ], 'logits';
is_deeply [ $model->context_length, $model->tokenizer->size ], [ 2048, 4 ], 'its sizes';

like error_of( sub { $model->generate( '0', tokens => 1 ) } ), qr/unknown option "tokens" at \Q${\ __FILE__}/, 'an unknown option';
like error_of( sub { $model->chat('Hello') } ),               qr/array of messages/,           'a text is no chat';
like error_of( sub { $model->logits( [0.5] ) } ),             qr/have to be integers/,         'a fraction is no id';
like error_of( sub { $model->save("$folder/model.gguf") } ),  qr/GGUF has no name for/,        'saving';

done_testing;
