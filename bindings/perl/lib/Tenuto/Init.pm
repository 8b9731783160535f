# The extension adds a function for each operation.
package Tenuto::Init;

use v5.26;
use warnings;
use experimental 'signatures';

use Exporter qw(import);
use Tenuto   ();

our $VERSION = '0.1.0';

our @EXPORT_OK = ( Tenuto::Native::function_names(__PACKAGE__), 'calculate_gain' );

sub calculate_gain ( $nonlinearity, $slope = 0.01 ) {
    return Tenuto::Native::tensor_init_calculate_gain( $nonlinearity, $slope );
}

1;

__END__

=head1 NAME

Tenuto::Init - ways to give a parameter its first values

=head1 SYNOPSIS

    use Tenuto       qw(zeros);
    use Tenuto::Init qw(calculate_gain xavier_uniform_);

    my $weight = zeros( 8, 4, requires_grad => 1 );
    xavier_uniform_( $weight, calculate_gain('tanh') );

=head1 DESCRIPTION

These are the functions of PyTorch's C<nn.init>. Each overwrites a tensor and returns it, and no tape records that.
L<Tenuto::Operations> lists them. They are exported on request.

=head2 calculate_gain($nonlinearity, $slope = 0.01)

The factor for initial weights that suits C<linear>, a convolution such as C<conv2d>, C<sigmoid>, C<tanh>, C<relu>, C<selu>,
or C<leaky_relu> with that slope.

=cut
