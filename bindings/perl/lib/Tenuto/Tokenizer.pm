package Tenuto::Tokenizer;

use v5.26;
use warnings;
use experimental 'signatures';

use Tenuto         ();
use Tenuto::Native qw(fail options);

our $VERSION = '0.1.0';

sub load ( $class, $source ) {
    return bless { handle => Tenuto::Native::tensor_tokenizer_load($source) }, $class;
}

sub _length_and_flags ( $function, @options ) {
    my ( $adds, $splits, $max_length, $truncates ) =
        options( $function => [qw(add_special_tokens split_special_tokens max_length truncation)], @options );
    fail( $function => 'the max_length is 0; for no limit, pass truncation => 0' ) if defined $max_length && !$max_length;
    my $flags = $splits ? $Tenuto::Native::TENSOR_ENCODE_PLAIN : 0;
    $flags |= $Tenuto::Native::TENSOR_ENCODE_BARE  if !( $adds      // 1 );
    $flags |= $Tenuto::Native::TENSOR_ENCODE_WHOLE if !( $truncates // 1 );
    return $max_length // 0, $flags;
}

sub encode ( $self, $text, @options ) {
    return Tenuto::Native::tensor_tokenizer_encode( $self->{handle}, $text, _length_and_flags( encode => @options ) )->to_array;
}

sub encode_batch ( $self, $texts, @options ) {
    fail( encode_batch => 'it gives the ids and the mask, so call it in list context' ) if defined wantarray && !wantarray;
    return Tenuto::Native::tensor_tokenizer_encode_batch( $self->{handle}, $texts, _length_and_flags( encode_batch => @options ) );
}

sub decode ( $self, $ids, @options ) {
    my ($skips) = options( decode => ['skip_special_tokens'], @options );
    if ( ref $ids eq 'ARRAY' ) {
        fail( decode => 'an id is a whole number' ) if grep { ( $_ // q{} ) !~ /\A\d+\z/a } @$ids;
        $ids = Tenuto::tensor( $ids, dtype => 'int64' );
    }
    return Tenuto::Native::tensor_tokenizer_decode( $self->{handle}, $ids, $skips // 1 );
}

sub size        ($self)           { return Tenuto::Native::tensor_tokenizer_size( $self->{handle} ) }
sub token_to_id ( $self, $token ) { return Tenuto::Native::tensor_tokenizer_token_to_id( $self->{handle}, $token ) }
sub id_to_token ( $self, $id )    { return Tenuto::Native::tensor_tokenizer_id_to_token( $self->{handle}, $id ) }

1;

__END__

=head1 NAME

Tenuto::Tokenizer - text as the ids of a model's tokens

=head1 SYNOPSIS

    use Tenuto::Tokenizer;

    my $tokenizer = Tenuto::Tokenizer->load('sentence-transformers/all-MiniLM-L6-v2');
    my $ids       = $tokenizer->encode('Hello, world');
    print "@$ids: ", $tokenizer->decode($ids), "\n";

=head1 METHODS

Texts are strings of characters, so decode what you read, as with C<:encoding(UTF-8)>. F<docs/models.md> lists what is
supported.

=head2 load($source)

From a F<tokenizer.json>, a GGUF file, a folder, or the name of a model that C<hf download> has fetched.

=head2 encode($text, add_special_tokens => 1, split_special_tokens => 0, max_length => undef, truncation => 1)

A reference to an array of ids, among the special tokens that the file asks for. They are cut to C<max_length>, or else
as the file says. With C<split_special_tokens> the text cannot spell a special token.

=head2 encode_batch(\@texts, ...)

With the same options, two int64 tensors of [texts, tokens]: the padded ids, and a mask that is 0 for padding.

=head2 decode($ids, skip_special_tokens => 1)

The text of an array or a vector of ids.

=head2 size, token_to_id($token), id_to_token($id)

One more than the largest id; and a token's id and spelling, which die for one that the vocabulary lacks.

=cut
