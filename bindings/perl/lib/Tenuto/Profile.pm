package Tenuto::Profile;

use v5.26;
use warnings;
use experimental 'signatures';

use Scalar::Util   ();
use Tenuto::Native ();

use overload
    q{""}    => sub ( $self, @ ) { $self->table },
    'bool'   => sub (@) { 1 },
    '0+'     => sub ( $self, @ ) { Scalar::Util::refaddr($self) },
    fallback => 1;

our $VERSION = '0.1.0';

sub start ($class) { return bless { handle => Tenuto::Native::tensor_profile_start() }, $class }

sub stop ($self) {
    Tenuto::Native::tensor_profile_stop( $self->{handle} );
    return $self;
}

sub table      ($self)          { return Tenuto::Native::tensor_profile_format( $self->{handle} ) }
sub save_trace ( $self, $path ) { return Tenuto::Native::tensor_profile_save_trace( $self->{handle}, $path ) }

sub _row ( $handle, $row ) {
    my $figure = sub ($which) { Tenuto::Native::tensor_profile_figure( $handle, $row, $which ) };
    return {
        name        => Tenuto::Native::tensor_profile_name( $handle, $row ),
        is_backward => $figure->($Tenuto::Native::TENSOR_PROFILE_IS_BACKWARD),
        calls       => $figure->($Tenuto::Native::TENSOR_PROFILE_CALLS),
        seconds     => $figure->($Tenuto::Native::TENSOR_PROFILE_NANOSECONDS) / 1e9,
        own_seconds => $figure->($Tenuto::Native::TENSOR_PROFILE_OWN_NANOSECONDS) / 1e9,
        bytes       => $figure->($Tenuto::Native::TENSOR_PROFILE_BYTES),
    };
}

sub rows ($self) {
    return map { _row( $self->{handle}, $_ ) } 0 .. Tenuto::Native::tensor_profile_count( $self->{handle} ) - 1;
}

1;

__END__

=head1 NAME

Tenuto::Profile - the time, calls and bytes of each operation, forward and backward

=head1 SYNOPSIS

    use Tenuto qw(randn);
    use Tenuto::Profile;

    my $profile = Tenuto::Profile->start;
    randn( 64, 64 )->exp->sum;
    print $profile->stop;

=head1 METHODS

=head2 start, stop

C<start> makes a profile, which times what all threads do until C<stop>, or until it is freed. Meanwhile each operation
waits for its GPU, so that the time is its own. One profile runs at a time. C<stop> returns the profile.

=head2 table

Its rows as text, which is also how it prints.

=head2 rows

A hash for each operation and direction, with the most time of its own first: C<name>, C<is_backward>, C<calls>,
C<seconds>, C<own_seconds>, which leaves out the calls inside it, and the C<bytes> of its operands and results.

=head2 save_trace($path)

Saves each call in a JSON file that Perfetto opens.

=cut
