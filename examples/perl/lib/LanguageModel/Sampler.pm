# Chooses a token by its logits.
package LanguageModel::Sampler;

use v5.26;
use warnings;
use experimental 'signatures';

use List::Util qw(min uniqnum);
use Tenuto     qw(tensor where);

our $VERSION = '0.1.0';

my %DEFAULTS = ( temperature => 0.8, top_k => 40, top_p => 0.95, min_p => 0.05, repeat_penalty => 1 );
my $RECENT   = 64;    # tokens that the penalty looks back on

sub new ( $class, %options ) {
    my $self = bless { %DEFAULTS, %options }, $class;
    $self->{$_} >= 0 or die tr/_/-/r, " cannot be negative\n" for qw(temperature top_k top_p min_p);
    $self->{$_} <= 1 or die tr/_/-/r, " cannot be above 1\n"  for qw(top_p min_p);
    die "repeat-penalty has to be above 0\n" if $self->{repeat_penalty} <= 0;
    return $self;
}

sub choose ( $self, $logits, $earlier_ids ) {
    $logits = $self->_penalised( $logits, $earlier_ids ) if $self->{repeat_penalty} != 1 && @$earlier_ids;
    return $logits->argmax->item                         if $self->{temperature} == 0;

    my ( $best, $ids ) = $logits->topk( min $self->{top_k} || $logits->size, $logits->size );
    my $chances = ( $best / $self->{temperature} )->softmax;
    my $totals  = $chances->cumulative_sum;

    # Both limits keep the likeliest few, and always the first.
    my $is_kept = ( $totals - $chances < $self->{top_p} ) & ( $chances >= $self->{min_p} * $chances->max );
    my $kept    = $totals->slice( 0, stop => $is_kept->sum->item || 1 );
    return $ids->index( $kept->searchsorted( Tenuto::rand( [], device => $kept->device ) * $kept->max ) )->item;
}

sub _penalised ( $self, $logits, $earlier_ids ) {
    my $recent = tensor( [ uniqnum $earlier_ids->@[ -min( $RECENT, scalar @$earlier_ids ) .. -1 ] ], device => $logits->device );
    my ( $result, $own, $penalty ) = ( $logits->copy, $logits->take($recent), $self->{repeat_penalty} );
    $result->index($recent) = where( $own > 0, $own / $penalty, $own * $penalty );
    return $result;
}

1;
