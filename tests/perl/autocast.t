use v5.26;
use warnings;
use Test::More;

use Tenuto qw(autocast autocast_dtype ones);

my $x = ones( 2, 2 );
is( ( autocast { $x->matmul($x) } 'cpu', 'bfloat16' )->dtype, 'bfloat16', 'a product is taken in the dtype' );

autocast {
    autocast { is $x->matmul($x)->dtype, 'float32', 'an inner block can switch it off' } 'cpu', 'float32';
    is autocast_dtype('cpu'),  'float16', 'and the outer setting comes back';
    is autocast_dtype('cuda'), 'float32', 'a GPU has its own';
}
'cpu', 'float16';

my $has_ended = eval {
    autocast { die "stop\n" } 'cuda', 'float16';
    1;
};
ok !$has_ended, 'a block may die';
is autocast_dtype('cuda'), 'float32', 'which ends the setting too';

$has_ended = eval {
    autocast { fail 'it ran' } 'cpu', 'int8';
    1;
};
like $has_ended // $@, qr/not int8/, 'another dtype is refused by name';

done_testing;
