use v5.26;
use warnings;
use experimental 'signatures';

use Storable     qw(dclone);
use Tenuto       qw(compile manual_seed ones randn zeros);
use Tenuto::Init qw(calculate_gain constant_ kaiming_normal_);
use Test::More;

manual_seed(3);
my @expected = map { randn(4)->to_array } 1 .. 5;
my $process  = Tenuto::Generator->of_process;
my $before   = $process->get_state->to_array;

my $generator = Tenuto::Generator->new(3);
my $compiled  = compile( sub () { randn( 4, generator => $generator ) } );
is_deeply randn( 4, generator => $generator )->to_array,          $expected[0], 'a generator is an option';
is_deeply zeros(4)->normal_( generator => $generator )->to_array, $expected[1], 'also in place';
my ( $state, $twin ) = ( $generator->get_state, dclone($generator) );
is_deeply [ map { $compiled->()->to_array } 1, 2 ], [ @expected[ 2, 3 ] ], 'and compiled';
is_deeply $generator->run( sub ($size) { randn($size) }, 4 )->to_array, $expected[4], 'it serves a whole sub';
is_deeply randn( 4, generator => $_ )->to_array, $expected[2], 'its state can be kept' for $twin, $generator->set_state($state);
$generator = Tenuto::Generator->new(3);
is_deeply $compiled->()->to_array,       $expected[0], 'a compiled sub follows its variable';
is_deeply $process->get_state->to_array, $before,      "none of that moved the process's sequence";

like eval { ones(2)->multinomial( 3, generator => $generator ) } // $@, qr/multinomial: 2 categories/;
like eval { $generator->run( sub { die "stop\n" } ) } // $@, qr/stop/;
like eval { randn( 1, generator => 3 ) } // $@, qr/randn: .*Tenuto::Generator/;
manual_seed(3);
is_deeply randn(4)->to_array, $expected[0], 'a failure leaves the generator';

my $weight = zeros( 200, 50, requires_grad => 1 );
is constant_( $weight, 2 )->mean->item, 2, 'an initializer returns its tensor';
cmp_ok abs( kaiming_normal_( $weight, nonlinearity => 'relu' )->std->item - calculate_gain('relu') / sqrt 50 ), '<', 0.01;
is_deeply ones(2)->bernoulli( generator => $generator )->to_array, [ 1, 1 ];

done_testing;
