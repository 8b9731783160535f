# A module's hooks are an array, which each change replaces. So a compiled sub notices it, and a call under way does not.
package Tenuto::NN::Hook;

use v5.26;
use warnings;
use experimental 'signatures';

use Scalar::Util   qw(blessed refaddr reftype weaken);
use Tenuto::Native qw(fail);

our $VERSION = '0.1.0';

sub new ( $class, $module, $code, $when ) {
    fail( ref $module, 'a hook has to be a sub' ) if ( reftype $code // q{} ) ne 'CODE';
    my $self = bless { parts => \%$module, hook => { $when => $code } }, $class;
    $module->{_forward_hooks} = [ @{ $module->{_forward_hooks} // [] }, $self->{hook} ];
    weaken $_ for values %$self;
    return $self;
}

sub remove ($self) {
    my ( $parts, $hook ) = @$self{qw(parts hook)};
    return if !$parts || !$hook;
    my @others = grep { refaddr $_ != refaddr $hook } @{ $parts->{_forward_hooks} // [] };
    $parts->{_forward_hooks} = @others ? \@others : undef;
    return;
}

# A sub returns its last value unasked, which is seldom a tensor.
sub _changed ( $returned, @values ) {
    return blessed $returned->[0] && $returned->[0]->isa('Tenuto::Tensor') ? @$returned : @values;
}

sub call ( $module, @inputs ) {
    my $hooks = $module->{_forward_hooks};
    for my $hook ( grep { $_->{before} } @$hooks ) {
        @inputs = _changed( [ $hook->{before}->( $module, \@inputs ) ], @inputs );
    }
    my @results = wantarray ? $module->forward(@inputs) : scalar $module->forward(@inputs);
    for my $hook ( grep { $_->{after} } @$hooks ) {
        @results = _changed( [ $hook->{after}->( $module, \@inputs, @results ) ], @results );
    }
    return wantarray ? @results : $results[0];
}

1;

__END__

=head1 NAME

Tenuto::NN::Hook - a sub that runs before or after a module's forward

=head1 DESCRIPTION

The methods C<register_forward_pre_hook> and C<register_forward_hook> of L<Tenuto::NN::Module> return one. The hook stays
until it is removed, whether or not this is kept.

=head1 METHODS

=head2 remove

Takes the hook off its module.

=begin comment

=head2 new, call

They are for Tenuto::NN::Module.

=end comment

=cut
