# Tenuto's jacobian, hessian and jvp.
package Tenuto::Derivatives;

use v5.26;
use warnings;
use experimental 'signatures';

use Tenuto::Native qw(options);

sub _flags ( $function, @options ) {
    my ( $records, $allows_unused ) = options( $function => [qw(create_graph allow_unused)], @options );
    return ( $records ? $Tenuto::Native::TAPE_RECORD : 0 ) | ( $allows_unused ? $Tenuto::Native::TAPE_ALLOW_UNUSED : 0 );
}

sub _listed ($tensors) { return ref $tensors eq 'ARRAY' ? $tensors : [$tensors] }

sub jacobian ( $output, $inputs, @options ) {
    my @blocks = Tenuto::Native::tape_jacobian( $output, _listed($inputs), _flags( jacobian => @options ) );
    return wantarray ? @blocks : $blocks[0];
}

sub hessian ( $output, $inputs, @options ) {
    my @blocks = Tenuto::Native::tape_hessian( $output, _listed($inputs), _flags( hessian => @options ) );
    return wantarray ? @blocks : $blocks[0];
}

sub jvp ( $output, $inputs, $tangents, @options ) {
    return Tenuto::Native::tape_jvp( $output, _listed($inputs), _listed($tangents), _flags( jvp => @options ) );
}

1;
