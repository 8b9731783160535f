package Tenuto::Lugh::Quant;

use v5.26;
use warnings;
use experimental 'signatures';

use Exporter       qw(import);
use List::Util     qw(first);
use Tenuto         ();
use Tenuto::Native qw(fail);

our $VERSION   = '0.1.0';
our @EXPORT_OK = qw(
    F32 F16 BF16 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q8_1 Q2_K Q3_K Q4_K Q5_K Q6_K Q8_K IQ4_NL IQ4_XS MXFP4
    all_types type_from_name type_name type_size blck_size is_quantized row_size dtype_of type_of
);

sub F32 : prototype()  { return 0 }
sub F16 : prototype()  { return 1 }
sub Q4_0 : prototype() { return 2 }
sub Q4_1 : prototype() { return 3 }
sub Q5_0 : prototype() { return 6 }
sub Q5_1 : prototype() { return 7 }
sub Q8_0 : prototype() { return 8 }
sub Q8_1 : prototype() { return 9 }
sub Q2_K : prototype() { return 10 }
sub Q3_K : prototype() { return 11 }
sub Q4_K : prototype() { return 12 }
sub Q5_K : prototype() { return 13 }
sub Q6_K : prototype() { return 14 }
sub Q8_K : prototype() { return 15 }
sub BF16 : prototype() { return 30 }

sub IQ4_NL : prototype() { return 20 }
sub IQ4_XS : prototype() { return 23 }
sub MXFP4 : prototype()  { return 39 }

my %NAMES = map { __PACKAGE__->can($_)->() => lc($_) =~ tr/k/K/r } grep { /\A[[:upper:]]/ } @EXPORT_OK;

sub _name ( $function, $id ) {
    $id //= 'undef';
    return $NAMES{$id} // fail( $function, "no type has the id $id" );
}

sub dtype_of ( $id, $function = 'dtype_of' ) { return lc( _name( $function, $id ) ) =~ s/f(?=\d)/float/r }

sub all_types () {
    my @ids = sort { $a <=> $b } keys %NAMES;
    return @ids;
}

sub type_of ( $dtype, $function = 'type_of' ) {
    return ( first { dtype_of($_) eq $dtype } all_types ) // fail( $function, "no type is $dtype" );
}

sub type_from_name ($name) {
    $name //= 'undef';
    fail( type_from_name => "$name is a recipe for a whole file, whose tensors have several types" )
        if $name =~ /\A q\d_k_[sml] \z/xi;
    return ( first { lc $NAMES{$_} eq lc $name } all_types ) // fail( type_from_name => "no type is named $name" );
}

sub type_name    ($id) { return _name( type_name => $id ) }
sub type_size    ($id) { return Tenuto::Native::tensor_dtype_bytes( dtype_of( $id, 'type_size' ) ) }
sub blck_size    ($id) { return Tenuto::Native::tensor_dtype_block_length( dtype_of( $id, 'blck_size' ) ) }
sub is_quantized ($id) { return Tenuto::isdtype( dtype_of( $id, 'is_quantized' ), 'quantized' ) ? 1 : 0 }

sub row_size ( $id, $length, $function = 'row_size' ) {
    my ( $name, $block ) = ( _name( $function, $id ), blck_size($id) );
    fail( $function, "a row of $length does not divide into $name blocks of $block" ) if $length % $block;
    return $length / $block * type_size($id);
}

1;

__END__

=head1 NAME

Tenuto::Lugh::Quant - the types of elements, under ggml's ids and names

=head1 FUNCTIONS

Each can be imported. An unknown id or name croaks.

=head2 F32, F16, BF16

The ids 0, 1 and 30.

=head2 Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q8_1

The ids of the types whose blocks have 32 elements.

=head2 Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, Q8_K, IQ4_NL, IQ4_XS, MXFP4

Likewise with 256. Q4_K_S, Q4_K_M, Q5_K_S and Q5_K_M are not types, but recipes for whole files, which mix these.

=head2 all_types

Every id, in order.

=head2 type_name($id), type_from_name($name)

A name such as C<f32>, C<q4_0> or C<q4_K>, and the reverse, in any case.

=head2 type_size($id), blck_size($id), is_quantized($id)

The bytes of a block; its elements, which for floats is one; and whether it has several.

=head2 row_size($id, $length)

The bytes of so many elements, which have to divide into blocks.

=head2 dtype_of($id), type_of($dtype)

L<Tenuto>'s name for a type, such as C<float32> or C<q4_k>, and the reverse.

=cut
