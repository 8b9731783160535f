package Tenuto::NN::TransformerStack;

use v5.26;
use warnings;
use experimental 'signatures';

use parent 'Tenuto::NN::Module';

use Storable       qw(dclone);
use Tenuto::Native qw(arguments fail);

our $VERSION = '0.1.0';

@Tenuto::NN::TransformerEncoder::ISA = @Tenuto::NN::TransformerDecoder::ISA = (__PACKAGE__);

sub new ( $class, @arguments ) {
    my %given = arguments( $class => [qw(layer num_layers)], [ norm => undef ], @arguments );
    fail( $class, 'expected modules' ) if grep { !Tenuto::NN::Tree::is_a( $_, 'NN::Module' ) } $given{layer}, $given{norm} // ();
    return $class->SUPER::new( layers => [ map { dclone $given{layer} } 1 .. $given{num_layers} ], norm => $given{norm} );
}

sub forward ( $self, $x, @rest ) {
    $x = $_->( $x, @rest ) for @{ $self->{layers} };
    return $self->{norm} ? $self->{norm}->($x) : $x;
}

1;

__END__

=head1 NAME

Tenuto::NN::TransformerStack - the base of TransformerEncoder and TransformerDecoder

=head1 METHODS

=head2 new($layer, $num_layers, norm => undef)

Holds that many copies of the layer as C<layers>, and a norm to follow them.

=head2 forward($x, ...)

Runs the layers one after another. Each gets the arguments that follow the input, which are a decoder's memory and the masks.

=cut
