package Tenuto::LanguageModel;

use v5.26;
use warnings;
use experimental 'signatures';

use Tenuto                        ();
use Tenuto::LanguageModel::Stream ();
use Tenuto::Native                qw(fail options);
use Tenuto::Tokenizer             ();

our $VERSION = '0.1.0';

sub load ( $class, $source, @options ) {
    my ( $device, $weights, $cache, $mmap, $chat ) =
        options( load_language_model => [qw(device weights cache mmap chat)], @options );
    my $flags = $mmap ? $Tenuto::Native::TENSOR_LANGUAGE_MAPPED : 0;
    $flags |= $Tenuto::Native::TENSOR_LANGUAGE_NO_CHAT if !( $chat // 1 );
    return bless { handle => Tenuto::Native::tensor_language_model_load( $source, $device, $weights, $cache, $flags ) },
        $class;
}

sub _is_array ($value) { return ref $value eq 'ARRAY' }
sub _is_chat  ($value) { return _is_array($value) && ref $value->[0] eq 'HASH' }

sub _texts ($messages) {
    fail( chat => 'expected a reference to an array of messages, each a hash of just a role and a content' )
        if !_is_array($messages) || grep { ref ne 'HASH' || join( q{ }, sort keys %$_ ) ne 'content role' } @$messages;
    return [ map { $_->@{qw(role content)} } @$messages ];
}

sub _chat_flags ($thinking) {
    return 0 if !defined $thinking;
    return $thinking ? $Tenuto::Native::TENSOR_CHAT_THINKING : $Tenuto::Native::TENSOR_CHAT_NO_THINKING;
}

sub _ids ($ids) { return _is_array($ids) ? Tenuto::tensor($ids) : $ids }

sub _generation ( $self, $prompts, $are_chats, @options ) {
    fail( generate => 'expected name => value pairs' ) if @options % 2;
    my %numbers = @options;
    my ( $stop, $seed, $thinking ) = delete @numbers{qw(stop seed enable_thinking)};
    $numbers{ignore_end} = $numbers{ignore_end} ? 1 : 0;
    my $generation = Tenuto::Native::tensor_generation_new( $self->{handle} );
    Tenuto::Native::tensor_generation_stop_at( $generation, $_ ) for _is_array($stop) ? @$stop : $stop // ();
    Tenuto::Native::tensor_generation_seed( $generation, $seed ) if defined $seed;
    Tenuto::Native::tensor_generation_set( $generation, $_, $numbers{$_} )
        for grep { defined $numbers{$_} } sort keys %numbers;
    for my $prompt (@$prompts) {
        if ( $are_chats || _is_chat($prompt) ) {
            Tenuto::Native::tensor_generation_add_chat( $generation, _texts($prompt), _chat_flags($thinking) );
        }
        elsif ( ref $prompt ) { Tenuto::Native::tensor_generation_add_ids( $generation, _ids($prompt) ) }
        else                  { Tenuto::Native::tensor_generation_add_text( $generation, $prompt ) }
    }
    return $generation;
}

sub _run ( $self, $prompts, @rest ) {
    my $generation = $self->_generation( $prompts, @rest );
    Tenuto::Native::tensor_generation_run($generation);
    return [ map { Tenuto::Native::tensor_generation_text( $generation, $_ ) } keys @$prompts ];
}

sub generate ( $self, $prompt, @options ) {
    return _is_array($prompt) && !_is_chat($prompt)
        ? $self->_run( $prompt,   0, @options )
        : $self->_run( [$prompt], 0, @options )->[0];
}

sub chat ( $self, $messages, @options ) {
    return _is_array($messages) && _is_array( $messages->[0] )
        ? $self->_run( $messages,   1, @options )
        : $self->_run( [$messages], 1, @options )->[0];
}

sub stream ( $self, $prompt, @options ) {
    return Tenuto::LanguageModel::Stream->new( $self->_generation( [$prompt], 0, @options ) );
}

sub logits ( $self, $ids ) { return Tenuto::Native::tensor_language_model_logits( $self->{handle}, _ids($ids) ) }

sub encode_chat ( $self, $messages, @options ) {
    my $flags = _chat_flags( options( encode_chat => ['enable_thinking'], @options ) );
    return Tenuto::Native::tensor_language_model_encode_chat( $self->{handle}, _texts($messages), $flags )->to_array;
}

sub save ( $self, $path, $recipe = 'F16' ) {
    return Tenuto::Native::tensor_language_model_save( $self->{handle}, $path, $recipe );
}

sub tokenizer ($self) {
    return bless { handle => Tenuto::Native::tensor_language_model_tokenizer( $self->{handle} ) }, 'Tenuto::Tokenizer';
}

sub context_length ($self) { return Tenuto::Native::tensor_language_model_context_length( $self->{handle} ) }
sub forget         ($self) { return Tenuto::Native::tensor_language_model_forget( $self->{handle} ) }

1;

__END__

=head1 NAME

Tenuto::LanguageModel - continue a text, or answer in a chat

=head1 SYNOPSIS

    use Tenuto::LanguageModel;

    binmode STDOUT, ':encoding(UTF-8)';
    my $model = Tenuto::LanguageModel->load('HuggingFaceTB/SmolLM2-135M-Instruct');
    print $model->generate( 'The violin is', max_tokens => 20, temperature => 0 ), "\n";

    my $stream = $model->stream( [ { role => 'user', content => 'Hello' } ], max_tokens => 20 );
    while ( defined( my $piece = $stream->next ) ) { print $piece }

=head1 METHODS

Texts are strings of characters, so decode what you read and encode what you print, as with C<:encoding(UTF-8)>.
F<docs/language-models.md> lists what is supported.

=head2 load($source, device => 'cpu', weights => undef, cache => undef, mmap => 0, chat => 1)

From a GGUF file, a folder, or the name of a model that C<hf download> has fetched. C<weights> is a dtype for its
matrices, such as C<q8_0>, and C<cache> one for the keys and values. Without C<chat>, a model loads even if its chat
template is not supported.

=head2 generate($prompt, %options)

The continuation of a text, or of a tensor of ids. A reference to an array of prompts is run as a batch, and gives a
reference to an array. The options, with their defaults, are:

    max_tokens => undef, stop => [], ignore_end => 0, seed => undef,
    repetition_penalty => 1, frequency_penalty => 0, presence_penalty => 0, penalty_window => 0,
    top_k => 40, temperature => 0.8, top_p => 0.95, min_p => 0.05,

=head2 chat(\@messages, enable_thinking => undef, %options)

The answer to some messages, each a hash of a C<role> and a C<content>. An array of such arrays is a batch.

=head2 stream($prompt, %options)

A L<Tenuto::LanguageModel::Stream> of what C<generate> or C<chat> would give for one text, array of ids, or array of
messages.

=head2 logits($ids)

Those of the token after each id, as a float32 tensor with a last axis for the vocabulary. The ids are [tokens] or
[texts, tokens].

=head2 encode_chat(\@messages, enable_thinking => undef)

A reference to the array of ids that C<chat> makes of the messages.

=head2 save($path, $recipe = 'F16')

Writes it as a GGUF file. The recipe is a name of C<llama-quantize>'s, such as C<Q8_0> or C<Q4_K_M>.

=head2 tokenizer, context_length

Its L<Tenuto::Tokenizer>; how many tokens a prompt and its continuation may have together.

=head2 forget

Frees the caches that it keeps of its latest sequences, for prompts that start as they did.

=cut
