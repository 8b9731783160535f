use v5.26;
use warnings;
use experimental 'signatures';

use Carp       qw(croak);
use File::Temp ();
use Test::More;
use Tenuto qw(checkpoint manual_seed ones tensor);
use Tenuto::Profile;

sub error_of ($code) {
    return eval { $code->(); 1 } ? undef : $@;
}

sub gradient_with ($call) {
    manual_seed(3);
    my $x = tensor( [ 1 .. 8 ], dtype => 'float32', requires_grad => 1 );
    my ( $y, $note ) = $call->( sub ( $t, $scale ) { ( ( $t * Tenuto::rand(8) )->sin * $scale, 'text' ) }, $x, 2 );
    $y->sum->backward;
    return "$note " . $x->grad;
}
is gradient_with( \&checkpoint ), gradient_with( sub ( $code, @rest ) { $code->(@rest) } ), 'the same gradient';

my ( $x, $calls ) = ( tensor( [2.5], requires_grad => 1 ), 0 );
my $fails_later = sub ($t) { croak { call => $calls } if $calls++; $t * $t };
my $y           = checkpoint( $fails_later, $x );
is error_of( sub { $y->backward } )->{call},                   2, 'the second call dies with its own value';
is error_of( sub { checkpoint( $fails_later, $x ) } )->{call}, 3, 'and so does a first';

my $handles = Tenuto::live_handles();
checkpoint( sub ($t) { $t * $t }, $x * 2 );
is Tenuto::live_handles(), $handles, 'a result that is dropped frees the arguments';

my $profile = Tenuto::Profile->start;
checkpoint( sub ($t) { $t->exp }, $x )->backward;
my %calls = map { ( "$_->{name} $_->{is_backward}" => $_->{calls} ) } $profile->stop->rows;
is_deeply \%calls, { 'exp 0' => 2, 'exp 1' => 1 }, 'a profile counts both calls, and the backward step';
like "$profile", qr/^exp +backward +1 /m, 'it prints as a table';
my $file = File::Temp->new;
$profile->save_trace("$file");
cmp_ok -s "$file", '>', 300, 'and saves a trace';

done_testing;
