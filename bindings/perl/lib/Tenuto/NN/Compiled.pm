# It is an array of the module and the compiled sub. As a hash it is the module, so the base's methods work on that.
package Tenuto::NN::Compiled;

use v5.26;
use warnings;
use experimental 'signatures';

use parent 'Tenuto::NN::Module';

# The module's hooks run inside the graph.
use overload
    '%{}'    => sub ( $self, @ ) { \%{ $self->[0] } },
    '&{}'    => sub ( $self, @ ) { sub (@inputs) { $self->forward(@inputs) } },
    fallback => 1;

our $VERSION = '0.1.0';

sub new ( $class, $module, @options ) {
    return bless [ $module, Tenuto::Compiled->new( sub (@inputs) { $module->(@inputs) }, @options ) ], $class;
}

sub forward ( $self, @inputs ) { return $self->[1]->(@inputs) }
sub module  ($self)            { return $self->[0] }
sub graph   ($self)            { return $self->[1]->graph }

sub train ( $self, @mode ) {
    $self->[0]->train(@mode);
    return $self;
}

sub STORABLE_freeze ( $self, @ ) { return q{}, $self->[0] }

sub STORABLE_thaw ( $self, $, $, $module ) {
    @$self = @{ __PACKAGE__->new($module) };
    return;
}

1;

__END__

=head1 NAME

Tenuto::NN::Compiled - a module whose calls run as a graph

=head1 DESCRIPTION

L<Tenuto/compile> makes one of a L<Tenuto::NN::Module>. It is a module too, with the same hash, keys and mode, so it can
take that one's place in a network.

=head1 METHODS

=head2 new($module, cache_size => 16)

The same as L<Tenuto/compile>.

=head2 forward(@inputs), graph

As for a L<Tenuto::Compiled>.

=head2 module, train($mode = 1)

The module in it, for the methods of its own class; that one's C<train>.

=cut
