# Continues a text with a GPT-2 or Llama model: perl generate.pl MODEL.gguf --prompt TEXT
use v5.26;
use warnings;
use experimental 'signatures';

use FindBin qw($RealBin);
use lib "$RealBin/lib";

use Encode                 qw(decode_utf8 encode_utf8);
use Getopt::Long           qw(GetOptions);
use LanguageModel          ();
use LanguageModel::Sampler ();
use List::Util             qw(min);
use Tenuto                 qw(manual_seed set_num_threads);
use Time::HiRes            qw(time);

my $USAGE = <<'END';
usage: perl generate.pl MODEL.gguf [--prompt TEXT] [--tokens N] [--threads N] [--cache float16|float32] [--seed N]
           [--temperature T] [--top-k N] [--top-p P] [--min-p P] [--repeat-penalty R] [--mmap] [--device NAME]
       perl generate.pl MODEL.gguf --bench [--threads N] [--repetitions N] [--device NAME]
END

sub generate ( $model, $sampler, %options ) {
    my $tokenizer = $model->tokenizer;
    my @ids       = $tokenizer->encode( decode_utf8 $options{prompt} );
    my $context   = $model->count('context_length');
    $model->refuse('it has no start token, so it needs a prompt')                       if !@ids;
    $model->refuse( 'the prompt of ' . @ids . " tokens fills its context of $context" ) if @ids >= $context;

    my $count    = min $options{tokens}, $context - @ids;
    my $sequence = $model->sequence( capacity => @ids + $count, cache_dtype => $options{cache} );
    my ( $logits, $decoder ) = ( $sequence->feed(@ids), $tokenizer->decoder );
    STDOUT->autoflush;
    print $options{prompt};
    for my $number ( 1 .. $count ) {
        push @ids, $sampler->choose( $logits, \@ids );
        last if $tokenizer->is_end( $ids[-1] );
        print encode_utf8 $decoder->( $ids[-1] );
        $logits = $sequence->feed( $ids[-1] ) if $number < $count;
    }
    say encode_utf8 $decoder->();
    return;
}

# As llama-bench does: random tokens, no sampling, one run to warm up, and then the mean of the rates.
sub rate ( $model, $count, $at_once, %options ) {
    my $sequence = $model->sequence( capacity => $count, cache_dtype => $options{cache} );
    my $choices  = $model->tokenizer->size;
    my $feed     = sub {
        $sequence->feed( map { int rand $choices } 1 .. $at_once );
    };
    $feed->()->index(0)->item;
    my $total = 0;
    for ( 1 .. $options{repetitions} ) {
        $sequence->clear;
        my $start = time;
        my $logits;
        $logits = $feed->() while $sequence->room;
        $logits->index(0)->item if $logits->device ne 'cpu';    # waits for a GPU
        $total += $count / ( time - $start );
    }
    return $total / $options{repetitions};
}

my %options = ( prompt => q{}, tokens => 128, cache => 'float16', repetitions => 5 );
my %sampling;
my $is_valid = GetOptions(
    \%options,
    qw(prompt=s tokens=i threads=i cache=s seed=i mmap device=s bench repetitions=i),
    map {
        $_ => sub ( $name, $value ) { $sampling{ $name =~ tr/-/_/r } = $value }
    } qw(temperature=f top-k=i top-p=f min-p=f repeat-penalty=f)
);
$is_valid &&= @ARGV == 1 && $options{tokens} >= 0 && $options{repetitions} > 0 && $options{cache} =~ /\Afloat(16|32)\z/;
$is_valid or print {*STDERR} $USAGE and exit 2;

set_num_threads( $options{threads} ) if defined $options{threads};
manual_seed( $options{seed} ) if defined $options{seed};
my $sampler = LanguageModel::Sampler->new(%sampling);
my $model   = LanguageModel->new( $ARGV[0], %options{qw(mmap device)} );
if ( $options{bench} ) {
    printf "prompt %.1f tokens/s\n",     rate( $model, 512, 512, %options );
    printf "generation %.1f tokens/s\n", rate( $model, 128, 1,   %options );
}
else {
    generate( $model, $sampler, %options );
}
