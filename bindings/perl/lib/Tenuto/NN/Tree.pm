# The library's tree of a module as that is now, which names, orders and moves its parts. Nothing here is for users.
package Tenuto::NN::Tree;

use v5.26;
use warnings;
use experimental 'signatures';

use List::Util     qw(uniq);
use Scalar::Util   qw(blessed refaddr);
use Tenuto::Native ();

sub is_a ( $value, $class ) { return blessed $value && $value->isa("Tenuto::$class") }

sub _found_in ( $name, $slot ) {
    return [ $name, $slot, $Tenuto::Native::TENSOR_MODULES ]    if is_a( $$slot, 'NN::Module' );
    return [ $name, $slot, $Tenuto::Native::TENSOR_PARAMETERS ] if is_a( $$slot, 'NN::Parameter' );
    return if ref $$slot ne 'ARRAY';
    return map { _found_in( "$name.$_", \$$slot->[$_] ) } grep { ref $$slot->[$_] } keys @$$slot;
}

# Each has its name, a reference to where it is kept, and its kind.
sub parts_of ($module) {
    my @parts = $module->can('_own_parts') ? $module->_own_parts : ();
    for my $name ( grep { ref $module->{$_} } uniq @{ $module->{_order} // [] }, sort keys %$module ) {
        my ( $slot, $is_buffer ) = ( \$module->{$name}, ( $module->{_is_buffer} // {} )->{$name} );
        my $kind = $is_buffer ? $Tenuto::Native::TENSOR_BUFFERS : $Tenuto::Native::TENSOR_PARAMETERS;
        push @parts, defined $is_buffer && is_a( $$slot, 'Tensor' ) ? [ $name, $slot, $kind ] : _found_in( $name, $slot );
    }
    return @parts;
}

sub _describe ( $self, $module ) {
    my $known = \$self->{handles}{ refaddr \%$module };
    return $$known if $$known;
    my $handle = $$known = Tenuto::Native::tensor_module_create();
    push @{ $self->{modules} }, $module;
    for ( parts_of($module) ) {
        my ( $name, $slot, $kind ) = @$_;
        if ( $kind == $Tenuto::Native::TENSOR_MODULES ) {
            Tenuto::Native::tensor_module_set_child( $handle, $name, $self->_describe($$slot) );
        }
        else {
            Tenuto::Native::tensor_module_set_tensor( $handle, $name, $$slot, $kind );
            push @{ $self->{tensors} }, [ $handle, $name, $slot ];
        }
    }
    return $handle;
}

sub new ( $class, $module ) {
    my $self = bless { modules => [], tensors => [] }, $class;
    $self->{handle} = $self->_describe($module);
    return $self;
}

sub named ( $self, $kinds ) {
    my %by_id = map { ${ $_->[2] }->id => ${ $_->[2] } } @{ $self->{tensors} };
    my @keys  = split /\0/, Tenuto::Native::tensor_module_keys( $self->{handle}, $kinds ), -1;
    return map { shift @keys => $by_id{ $_->id } } Tenuto::Native::tensor_module_tensors( $self->{handle}, $kinds );
}

sub move ( $self, $dtype, $device ) {
    Tenuto::Native::tensor_module_to( $self->{handle}, $dtype, $device );
    for ( @{ $self->{tensors} } ) {
        my ( $handle, $name, $slot ) = @$_;
        my $new = Tenuto::Native::tensor_module_tensor( $handle, $name );
        $$slot = bless $new, ref $$slot if $new->id != $$slot->id;
    }
    $_->_after_move for grep { $_->can('_after_move') } @{ $self->{modules} };
    return;
}

1;
