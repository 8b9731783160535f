# Prints the five lines whose meaning is closest to a question's: perl search.pl [--device NAME] QUESTION [FILE...]
use v5.26;
use warnings;
use open qw(:std :encoding(UTF-8));

use Encode       qw(decode);
use Getopt::Long qw(GetOptions);
use List::Util   qw(min);
use Tenuto::Embedder;

GetOptions( 'device=s' => \( my $device = 'cpu' ) ) or exit 2;
my $question = decode( 'UTF-8', shift // die "usage: search.pl [--device NAME] QUESTION [FILE...]\n" );
my @lines    = map { s/\A\x{FEFF}|\s+\z//gr } grep { /\S/ } <<>>;

# This model's vectors have a length of 1, so their products are cosines.
my $embedder = Tenuto::Embedder->load( 'sentence-transformers/all-MiniLM-L6-v2', device => $device );
my $cosines  = $embedder->embed( \@lines ) x $embedder->embed( [$question] )->flatten;

my ( $best, $positions ) = map { $_->to_array } $cosines->topk( min 5, scalar @lines );
printf "%.2f  %s\n", $best->[$_], $lines[ $positions->[$_] ] for keys @$best;
