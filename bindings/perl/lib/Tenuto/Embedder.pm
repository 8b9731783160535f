package Tenuto::Embedder;

use v5.26;
use warnings;
use experimental 'signatures';

use Tenuto         ();
use Tenuto::Native qw(options);

our $VERSION = '0.1.0';

sub load ( $class, $source, @options ) {
    my ( $device, $weights ) = options( load_embedder => [qw(device weights)], @options );
    return bless { handle => Tenuto::Native::tensor_embedder_load( $source, $device, $weights ) }, $class;
}

sub embed      ( $self, $texts ) { return Tenuto::Native::tensor_embedder_embed( $self->{handle}, $texts ) }
sub width      ($self)           { return Tenuto::Native::tensor_embedder_width( $self->{handle} ) }
sub max_length ($self)           { return Tenuto::Native::tensor_embedder_max_length( $self->{handle} ) }

1;

__END__

=head1 NAME

Tenuto::Embedder - a vector for each text, from a sentence-transformers model

=head1 SYNOPSIS

    use Tenuto::Embedder;

    my @sentences = ( 'The cat sleeps.', 'A kitten is napping.', 'Interest rates rose.' );
    my $vectors   = Tenuto::Embedder->load('sentence-transformers/all-MiniLM-L6-v2')->embed( \@sentences );
    print $vectors x $vectors->T, "\n";

=head1 METHODS

Texts are strings of characters, so decode what you read, as with C<:encoding(UTF-8)>. F<docs/models.md> lists what is
supported.

=head2 load($source, device => 'cpu', weights => undef)

From a folder, or the name of a model that C<hf download> has fetched. C<weights> is a dtype for its matrices, such as
C<q8_0>.

=head2 embed(\@texts)

A float32 tensor of [texts, width], pooled and normalised as the folder says.

=head2 width, max_length

The length of its vectors; how many tokens of a text it reads.

=cut
