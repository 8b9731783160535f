package Tenuto::LanguageModel::Stream;

use v5.26;
use warnings;
use experimental 'signatures';

use Tenuto ();

our $VERSION = '0.1.0';

sub new ( $class, $generation ) { return bless { handle => $generation }, $class }

sub next ($self) {    ## no critic (ProhibitBuiltinHomonyms)
    while ( !$self->finish_reason ) {
        Tenuto::Native::tensor_generation_step( $self->{handle} );
        my $piece = Tenuto::Native::tensor_generation_piece( $self->{handle}, 0 );
        return $piece if length $piece;
    }
    return;
}

sub text ($self) { return Tenuto::Native::tensor_generation_text( $self->{handle}, 0 ) }
sub ids  ($self) { return Tenuto::Native::tensor_generation_ids( $self->{handle}, 0 )->to_array }
sub finish_reason ($self) { return Tenuto::Native::tensor_generation_finish_reason( $self->{handle}, 0 ) || undef }

1;

__END__

=head1 NAME

Tenuto::LanguageModel::Stream - a text, piece by piece, as a model writes it

=head1 METHODS

=head2 new($generation)

For L<Tenuto::LanguageModel>, whose C<stream> makes one.

=head2 next

The next piece, which is whole characters, or undef at the end. A piece may be C<'0'>, so test it with C<defined>.

=head2 text, ids

All the pieces so far; a reference to the array of the tokens that have been chosen, the one that ended the text included.

=head2 finish_reason

Undef at first. Then C<end> for an end token, C<stop> for a stop string, or C<length> for C<max_tokens> or a full context.

=cut
