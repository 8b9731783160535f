use v5.26;
use warnings;
use experimental 'signatures';

use Carp qw(croak);
use Test::More;
use Tenuto qw(hessian jacobian jvp ones tensor);

sub error_of ($code) {
    return eval { $code->(); 1 } ? undef : $@;
}

my $x = tensor( [ 1, 2 ], requires_grad => 1 );
is_deeply jacobian( $x * $x, $x )->to_array,      [ [ 2, 0 ], [ 0, 4 ] ], 'jacobian';
is_deeply hessian( $x->prod, $x )->to_array,      [ [ 0, 1 ], [ 1, 0 ] ], 'hessian';
is_deeply jvp( $x * $x, $x, ones(2) )->to_array, [ 2, 4 ], 'jvp';

my $unused = tensor( [1], requires_grad => 1 );
ok error_of( sub { jacobian( $x->sum, [ $x, $unused ] ) } ), 'an unused input croaks';
is_deeply [ map { $_->to_array } jacobian( $x->sum, [ $x, $unused ], allow_unused => 1 ) ], [ [ 1, 1 ], [0] ], 'unless allowed';

my $y = ( $x * 3 )->retain_grad;
my @seen;
my $remove = $y->register_hook( sub ($grad) { $grad * 2 } );
$y->register_hook( sub ($grad) { push @seen, $grad->to_array; return } );
$y->sum->backward( retain_graph => 1 );
$remove->();
$y->sum->backward;
is_deeply \@seen,             [ [ 2, 2 ], [ 1, 1 ] ], 'hooks run in order until they are removed';
is_deeply $y->grad->to_array, [ 3, 3 ], 'a tensor keeps its gradient';

$x->register_hook( sub ($) { croak { code => 7 } } );
is error_of( sub { $x->sum->backward } )->{code}, 7, 'a hook dies with its own value';

done_testing;
