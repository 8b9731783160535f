package Tenuto::NN::Sequential;

use v5.26;
use warnings;
use experimental 'signatures';

use parent 'Tenuto::NN::Module';

use List::Util     qw(pairvalues);
use Scalar::Util   qw(blessed);
use Tenuto::Native qw(fail);

our $VERSION = '0.1.0';

sub new ( $class, @layers ) {
    my @named = ref $layers[0] || @layers % 2 ? map { $_ => $layers[$_] } 0 .. $#layers : @layers;
    fail( Sequential => 'expected modules' )
        if grep { !blessed $_ || !$_->isa('Tenuto::NN::Module') } pairvalues @named;
    return $class->SUPER::new(@named);
}

sub forward ( $self, $x ) {
    $x = $self->{$_}->($x) for @{ $self->{_order} };
    return $x;
}

1;

__END__

=head1 NAME

Tenuto::NN::Sequential - modules, one after another

=head1 METHODS

=head2 new(@modules), new(name => $module, ...)

Without names, their keys are their positions: the first is C<< $model->{0} >>.

=head2 forward($x)

Gives each module the result of the one before.

=cut
