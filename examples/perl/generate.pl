# Continues a text with a language model: perl generate.pl MODEL --prompt TEXT
use v5.26;
use warnings;
use experimental 'signatures';

use Encode       qw(decode_utf8 encode_utf8);
use Getopt::Long qw(GetOptions);
use List::Util   qw(sum);
use Tenuto       qw(set_num_threads);
use Tenuto::LanguageModel;
use Time::HiRes qw(time);

my $USAGE = <<'END';
usage: perl generate.pl MODEL [--prompt TEXT] [--tokens N] [--threads N] [--cache float16|float32] [--seed N]
           [--temperature T] [--top-k N] [--top-p P] [--min-p P] [--repeat-penalty R] [--mmap] [--device NAME]
       perl generate.pl MODEL --bench [--threads N] [--repetitions N] [--device NAME]
END

# As llama-bench does: random tokens, one run to warm up, and then the mean of the rates.
sub rate ( $model, $repetitions, $read, $written ) {
    my $run = sub ($count) {
        my ( $choices, $start ) = ( $model->tokenizer->size, time );
        my @ids = map { int rand $choices } 1 .. $read;
        $model->generate( [ \@ids ], max_tokens => $count, ignore_end => 1, temperature => 0 );
        $model->forget;
        return ( $read + $count - 1 ) / ( time - $start );
    };
    $run->(1);
    return sum( map { $run->($written) } 1 .. $repetitions ) / $repetitions;
}

my %options  = ( prompt => q{}, tokens => 128, cache => 'float16', repetitions => 5 );
my $is_valid = GetOptions(
    \%options,
    qw(prompt=s tokens=i threads=i cache=s mmap device=s bench repetitions=i),
    qw(seed=i temperature=f top_k|top-k=i top_p|top-p=f min_p|min-p=f repetition_penalty|repeat-penalty=f),
);
$is_valid &&= @ARGV == 1 && $options{tokens} >= 0 && $options{repetitions} > 0;
$is_valid or print {*STDERR} $USAGE and exit 2;

set_num_threads( $options{threads} ) if defined $options{threads};
my $model = Tenuto::LanguageModel->load( $ARGV[0], %options{qw(cache mmap device)}, chat => 0 );
if ( $options{bench} ) {
    printf "prompt %.1f tokens/s\n",     rate( $model, $options{repetitions}, 512, 1 );
    printf "generation %.1f tokens/s\n", rate( $model, $options{repetitions}, 1,   128 );
    exit;
}

my $stream = $model->stream(
    decode_utf8( $options{prompt} ),
    %options{qw(seed temperature top_k top_p min_p repetition_penalty)},
    max_tokens     => $options{tokens},
    penalty_window => 64,
);
STDOUT->autoflush;
print $options{prompt};
while ( defined( my $piece = $stream->next ) ) { print encode_utf8 $piece }
print "\n";
