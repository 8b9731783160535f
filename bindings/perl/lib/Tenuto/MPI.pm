package Tenuto::MPI;

use v5.26;
use warnings;
use experimental 'signatures';

use Tenuto::Native ();

our $VERSION = '0.1.0';

sub rank ()    { return Tenuto::Native::tensor_mpi_rank() }
sub size ()    { return Tenuto::Native::tensor_mpi_size() }
sub barrier () { return Tenuto::Native::tensor_mpi_barrier() }
sub broadcast  ( $x, $root      = 0 )     { return Tenuto::Native::tensor_mpi_broadcast( $x, $root ) }
sub all_reduce ( $x, $reduction = 'sum' ) { return Tenuto::Native::tensor_mpi_all_reduce( $x, $reduction ) }
sub all_gather ($x) { return Tenuto::Native::tensor_mpi_all_gather($x) }

sub broadcast_parameters ( $parameters, $root = 0 ) {
    return Tenuto::Native::tensor_mpi_broadcast_parameters( $parameters, $root );
}

sub average_gradients ($parameters) { return Tenuto::Native::tensor_mpi_average_gradients($parameters) }
sub backward ( $loss, $parameters ) { return Tenuto::Native::mpi_backward( $loss, $parameters ) }
sub shard_optimizer ($optimizer) { return Tenuto::Native::tensor_mpi_shard_optimizer( $optimizer->{handle} ) }

1;

__END__

=head1 NAME

Tenuto::MPI - processes that mpirun started together

=head1 SYNOPSIS

    use Tenuto qw(tensor);
    my $total = Tenuto::MPI::all_reduce( tensor( [ 1, 2, 3 ] ) * Tenuto::MPI::rank() );

=head1 DESCRIPTION

Without C<mpirun> there is one rank, and each function does what it should for one. Every rank has to make the same
calls in the same order: if they do not, or their shapes differ, all of them croak. Nothing here is recorded for
gradients.

=head1 FUNCTIONS

=head2 rank, size

This process's number, from 0, and how many there are.

=head2 barrier

Waits until every rank has called it.

=head2 broadcast($x, $root)

A copy of the C<$x> of the root, which is rank 0 by default.

=head2 all_reduce($x, $reduction)

Each element's C<sum> (the default), C<mean>, C<prod>, C<max> or C<min> over the ranks.

=head2 all_gather($x)

Every rank's C<$x>, stacked along a new first axis.

=head2 broadcast_parameters(\@parameters, $root)

Overwrites each tensor with the root's.

=head2 average_gradients(\@parameters)

Replaces each parameter's gradient with its mean over the ranks.

=head2 backward($loss, \@parameters)

As C<< $loss->backward >> and then C<average_gradients>, but the gradients travel while the pass still runs.

=head2 shard_optimizer($optimizer)

Has each rank keep the state of only its share of the parameters. Every rank then has to save each checkpoint.

=cut
