package Tenuto::Optim::Schedule;

use v5.26;
use warnings;
use experimental 'signatures';

use List::Util     qw(all);
use Scalar::Util   qw(blessed);
use Tenuto::Native qw(fail);

our $VERSION = '0.1.0';

my $NEVER = ~0 >> 1;

sub new ( $class, $kind, $optimizer, @settings ) {
    my $add = Tenuto::Native->can("tensor_schedule_$kind");
    fail( "schedule_$kind", 'expected an optimizer' )
        if !blessed $optimizer || !$optimizer->isa('Tenuto::Optim::Optimizer');
    my $number = $add->( $optimizer->{handle}, @settings );
    return bless { optimizer => $optimizer, numbers => [$number], needs_metric => $kind eq 'plateau', own => [] }, $class;
}

# Gives the library the factors of those that follow a sub.
sub _follow ($self) {
    my $handle = $self->{optimizer}{handle};
    for my $own ( @{ $self->{own} } ) {
        my $epoch = Tenuto::Native::tensor_schedule_epoch( $handle, $own->{number} );
        next if $epoch < $own->{first} || $epoch >= $own->{end};
        for my $group ( 0 .. $self->{optimizer}->group_count - 1 ) {
            my $factor = $own->{code}->( $epoch - $own->{first}, $group );
            Tenuto::Native::tensor_schedule_set_factor( $handle, $own->{number}, $group, $factor );
        }
    }
    return $self;
}

sub following ( $class, $optimizer, $code ) {
    fail( LambdaLR => 'expected a sub' ) if ref $code ne 'CODE';
    my $self = $class->new( custom => $optimizer );
    $self->{own} = [ { number => $self->{numbers}[0], code => $code, first => 0, end => $NEVER } ];
    return _follow($self);
}

sub together ( $class, @schedules ) {
    my $are_sound =
        all { blessed $_ && $_->isa(__PACKAGE__) && $_->{optimizer} == $schedules[0]{optimizer} } @schedules;
    fail( schedule => 'expected at least one schedule, and all of one optimizer' ) if !@schedules || !$are_sound;
    fail( schedule => 'a ReduceLROnPlateau needs a metric, so step it by itself' ) if grep { $_->{needs_metric} } @schedules;
    my %self = ( optimizer => $schedules[0]{optimizer} );
    for my $list (qw(numbers own)) {
        $self{$list} = [ map { @{ $_->{$list} } } @schedules ];
    }
    return bless \%self, $class;
}

sub in_turn ( $class, $schedules, $milestones ) {
    fail( SequentialLR => 'expected two arrays' ) if grep { ref ne 'ARRAY' } $schedules, $milestones;
    my $self   = $class->together(@$schedules);
    my @bounds = ( 0, @$milestones, $NEVER );
    if ( @$milestones != $#$schedules || grep { $bounds[$_] >= $bounds[ $_ + 1 ] } 0 .. $#$schedules ) {
        fail( SequentialLR => 'expected a rising milestone between each two schedules' );
    }
    fail( SequentialLR => 'one cannot hold another; list their schedules together' )
        if grep { $_->{takes_turns} } @$schedules;
    for my $turn ( 0 .. $#$schedules ) {
        Tenuto::Native::tensor_schedule_limit( $self->{optimizer}{handle}, $_, @bounds[ $turn, $turn + 1 ] )
            for @{ $schedules->[$turn]{numbers} };
        @{$_}{qw(first end)} = @bounds[ $turn, $turn + 1 ] for @{ $schedules->[$turn]{own} };
    }
    $self->{takes_turns} = 1;
    return _follow($self);
}

sub step ( $self, @metric ) {
    my $handle = $self->{optimizer}{handle};
    fail( schedule_advance => $self->{needs_metric} ? 'expected a metric' : 'takes no metric' )
        if @metric != !!$self->{needs_metric};
    return Tenuto::Native::tensor_schedule_report( $handle, $self->{numbers}[0], ref $metric[0] ? $metric[0]->item : @metric )
        if @metric;
    Tenuto::Native::tensor_schedule_advance( $handle, $_ ) for @{ $self->{numbers} };
    _follow($self);
    return;
}

sub epoch ($self) { return Tenuto::Native::tensor_schedule_epoch( $self->{optimizer}{handle}, $self->{numbers}[0] ) }

1;

__END__

=head1 NAME

Tenuto::Optim::Schedule - changes an optimizer's learning rates over time

=head1 METHODS

=head2 new, following, together, in_turn

What the functions of L<Tenuto::Optim> call. Use those.

=head2 step, step($metric)

Goes on to the next epoch, and sets the learning rates for it. C<ReduceLROnPlateau> takes a metric. Its state is part of
its optimizer's C<state_dict>.

=head2 epoch

How often it has stepped.

=cut
