package Tenuto::Generator;

use v5.26;
use warnings;
use experimental 'signatures';

use Tenuto::Native ();

our $VERSION = '0.1.0';

sub new ( $class, $seed = undef ) {
    my $self = bless Tenuto::Native::tensor_generator_create(), $class;
    return defined $seed ? $self->manual_seed($seed) : $self;
}

sub of_process ($class) { return bless Tenuto::Native::tensor_generator_default(), $class }

sub manual_seed ( $self, $seed ) {
    Tenuto::Native::tensor_generator_seed( $self, $seed );
    return $self;
}

sub get_state ($self) { return Tenuto::Native::tensor_generator_state($self) }

sub set_state ( $self, $state ) {
    Tenuto::Native::tensor_generator_set_state( $self, $state );
    return $self;
}

sub run ( $self, $code, @arguments ) {
    Tenuto::Native::tensor_generator_enter($self);
    my $guard = bless [], 'Tenuto::Generator::Entered';
    return $code->(@arguments);
}

sub STORABLE_freeze ( $self, @ ) { return join q{ }, @{ $self->get_state->to_array } }

sub STORABLE_attach ( $class, $, $state ) {
    return $class->new->set_state( Tenuto::tensor( [ split q{ }, $state ], dtype => 'int64' ) );
}

# A new thread has entered nothing, so it gets no guard.
sub Tenuto::Generator::Entered::CLONE_SKIP (@) { return 1 }
sub Tenuto::Generator::Entered::DESTROY    (@) { return Tenuto::Native::tensor_generator_leave() }

1;

__END__

=head1 NAME

Tenuto::Generator - a sequence of random numbers

=head1 SYNOPSIS

    use Tenuto qw(randn);

    my $generator = Tenuto::Generator->new(7);
    my $noise     = randn( 3, generator => $generator );
    my $thinned   = $generator->run( sub { $noise->dropout(0.5) } );

=head1 DESCRIPTION

A random operation takes one as its option C<generator>. It serves every device, and threads share it. Storable saves
its state.

=head1 METHODS

=head2 new($seed = undef)

A sequence of its own. Without a seed, the system gives one.

=head2 of_process

The sequence that operations use by default, and that L<Tenuto>'s C<manual_seed> starts.

=head2 manual_seed($seed)

Starts it afresh, and returns it.

=head2 get_state, set_state($state)

Its state is a tensor of two C<int64>: the seed, and how far the sequence has come.

=head2 run($sub, @arguments)

Returns C<< $sub->(@arguments) >>. All that the sub draws comes from this generator, as dropout and a new layer's weights do.

=cut
