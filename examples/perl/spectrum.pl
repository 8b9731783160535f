# Finds two tones in a noisy signal, fits them, and draws the spectrum: perl spectrum.pl spectrum.svg [DEVICE]
use v5.26;
use warnings;
use autodie;
use experimental 'signatures';

use Tenuto         qw(arange randn stack manual_seed);
use Tenuto::FFT    qw(rfft rfftfreq hann_window convolve);
use Tenuto::Linalg qw(lstsq);

my ( $RATE, $SAMPLES, $CUTOFF, $TAPS, $TURN ) = ( 1000, 4000, 150, 101, 8 * atan2 1, 1 );
my $path = shift // die "usage: perl spectrum.pl spectrum.svg [DEVICE]\n";
my @on   = ( device => shift // 'cpu' );

# Tones of 50 and 120 Hz, under noise that is louder than either.
manual_seed(1);
my $time  = arange( $SAMPLES, dtype => 'float64', @on ) / $RATE;
my $truth = sin( $TURN * 50 * $time ) + 0.5 * cos( $TURN * 120 * $time );
my $noisy = $truth + 1.2 * randn( $SAMPLES, dtype => 'float64', @on );

# Clean it with a low-pass filter: a sinc, tapered by a window.
my $angles = $TURN * $CUTOFF / $RATE * ( arange( $TAPS, dtype => 'float64', @on ) - ( $TAPS - 1 ) / 2 );
my $taps   = ( sin($angles) / $angles )->masked_fill( $angles == 0, 1 ) * hann_window( $TAPS, periodic => 0, @on );
my $clean  = convolve( $noisy, $taps / $taps->sum, mode => 'same' );

# The tones are the two highest peaks of its spectrum, here in decibels.
sub spectrum ($signal) { return 20 * ( abs( rfft( $signal * hann_window( $SAMPLES, @on ) ) ) * 4 / $SAMPLES )->log10 }
my $frequencies = rfftfreq( $SAMPLES, d => 1 / $RATE, dtype => 'float64', @on );
my $levels      = spectrum($clean);
my $is_peak     = ( $levels > $levels->roll(1) ) & ( $levels > $levels->roll(-1) );
my ( undef, $peaks ) = $levels->masked_fill( ~$is_peak, -999 )->topk(2);
my $tones = $frequencies->take($peaks);

# Fit a sine and a cosine of each by least squares.
my $phases  = $TURN * $time->outer($tones);
my $waves   = stack( [ sin $phases, cos $phases ], axis => 2 )->reshape( $SAMPLES, 4 );
my ($parts) = lstsq( $waves, $clean );
my $sizes   = $parts->reshape( 2, 2 )->square->sum( axis => 1 )->sqrt;
printf "%g Hz, amplitude %.2f\n", $tones->index($_), $sizes->index($_) for 0, 1;
printf "error %.2f noisy, %.2f cleaned, %.2f fitted\n", map { ( $_ - $truth )->std } $noisy, $clean, $waves x $parts;

# Draw 0 to 500 Hz across, and 0 to -80 dB down.
sub curve ( $decibels, $colour ) {
    my $points = stack( [ 60 + $frequencies * 1.4, 20 - 4 * $decibels->clip( -80, 0 ) ], axis => 1 )->to_array;
    return qq{<polyline fill="none" stroke="$colour" points="@{[ map { sprintf '%.1f,%.1f', @$_ } @$points ]}"/>};
}
sub label ( $x, $y, $text ) { return qq{<text x="$x" y="$y" text-anchor="middle">$text</text>} }

open my $svg, '>', $path;
say {$svg} $_
    for '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 380" font-family="sans-serif" font-size="13">',
    curve( spectrum($noisy), 'silver' ), curve( $levels, 'steelblue' ),
    ( map { label( 60 + 140 * $_, 365,          100 * $_ . ' Hz' ) } 0 .. 5 ),
    ( map { label( 28,            24 + 80 * $_, -20 * $_ . ' dB' ) } 0 .. 4 ), '</svg>';
close $svg;
