# ONNX models, with Perl's hashes and modules.
use v5.26;
use utf8;
use warnings;
use experimental 'signatures';

use File::Temp ();
use List::Util qw(pairkeys pairmap);
use Tenuto     qw(compile ones tensor);
use Tenuto::Model;
use Tenuto::NN    qw(Sequential);
use Tenuto::Optim qw(SGD);
use Test::More;

# Fields of a protobuf: a reference is an integer. No length here needs more than two bytes.
sub message (@fields) {
    return join q{}, pairmap {
        my $length = length $b;
        ref $b ? pack( 'CC', $a << 3, $$b ) : pack( 'CCC', $a << 3 | 2, $length & 127 | 128, $length >> 7 ) . $b
    }
    @fields;
}

sub port ( $name, @axes ) {
    my $shape = message( map { ( 1 => message( ref $_ ? 1 : 2, $_ ) ) } @axes );
    return message( 1 => $name, 2 => message( 1 => message( 1 => \1, 2 => $shape ) ) );
}

my $folder = File::Temp->newdir;
my $graph  = message(
    1  => message( 1 => "\xc3\xa9", 1 => 'training', 2 => 'y', 4 => 'Mul' ),
    1  => message( 1 => 'y', 2 => 'z', 4 => 'Neg' ),
    5  => message( 1 => \2,  2 => \1,  8 => 'training', 9 => pack 'f<*', 2, 3 ),
    11 => port( "\xc3\xa9", 'rows', \2 ),
    12 => port( 'y',        q{},    \2 ),
    12 => message( 1 => 'z' ),
);
open my $file, '>:raw', "$folder/only.onnx" or BAIL_OUT("$!");
print {$file} message( 7 => $graph, 8 => message( 2 => \17 ) );
close $file;

my ( $model, $x ) = ( Tenuto::Model->load("$folder"), ones( 1, 2 ) );
is_deeply [ $model->inputs ], [ { name => 'é', dtype => 'float32', shape => [ 'rows', 2 ] } ], 'it describes its inputs';
is_deeply [ map { [ @$_{qw(dtype shape)} ] } $model->outputs ], [ [ 'float32', [ undef, 2 ] ], [ undef, undef ] ],
    'and leaves out what the file does';
is_deeply $model->run( { 'é' => $x } )->{z}->to_array, [ [ -2, -3 ] ], 'it runs by name';
is_deeply [ map { $_->to_array } $model->($x) ], [ [ [ 2, 3 ] ], [ [ -2, -3 ] ] ], 'and by position';
is_deeply compile( sub ($given) { scalar $model->($given) } )->($x)->to_array, [ [ 2, 3 ] ], 'also inside a graph';

for (
    [ sub { $model->run( [] ) },                          qr/hash of the inputs/ ],
    [ sub { $model->run( { e => $x } ) },                 qr/no input "e"/ ],
    [ sub { $model->( ones(3) ) },                        qr/has to be \[rows, 2\], not \[3\]/ ],
    [ sub { Tenuto::Model->load( $folder, typo => 1 ) },  qr/unknown option "typo"/ ],
    [ sub { Tenuto::Model->load( "$folder", file => 'b.onnx' ) }, qr/has no b.onnx/ ],
    )
{
    my ( $call, $message ) = @$_;
    like eval { $call->(); 1 } ? 'no error' : $@, $message, "refused: $message";
}

my $network = Sequential($model);
is_deeply [ pairkeys $network->named_parameters ], ['0.training'], 'its weights are parameters';
$network->to('float64');
my $optimizer = SGD( [ $model->parameters ], lr => 1 );
scalar( $model->($x) )->sum->backward;
$optimizer->step;
$model->save( "$folder/only.onnx", external_data => 1 );
is_deeply scalar( Tenuto::Model->load("$folder/only.onnx")->($x) )->to_array, [ [ 1, 2 ] ], 'which move, learn and are saved';

done_testing;
