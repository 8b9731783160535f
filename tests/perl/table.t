# Every row of the operation table is in Perl, and every type of argument and result is converted.
use v5.26;
use warnings;
use experimental 'signatures';

use FindBin         qw($Bin);
use Tenuto          qw(:all);
use Tenuto::FFT     ();
use Tenuto::Indexed ();
use Tenuto::Init    ();
use Tenuto::Linalg  ();
use Test::More;

sub arrays (@tensors) {
    return [ map { $_->to_array } @tensors ];
}

sub rows_of ($path) {
    open my $file, '<', $path or BAIL_OUT("$path: $!");
    my $text = do { local $/ = undef; <$file> };
    close $file;
    return $text =~ /^\[(\w+)\]\n(.*?)(?=^\[|\z)/msg;
}

subtest 'no row is missing' => sub {
    my %rows = map { rows_of($_) } glob "$Bin/../../core/{,ops/}*/*.toml";
    delete @rows{ grep { $rows{$_} =~ /"internal"/ } keys %rows };
    cmp_ok scalar keys %rows, '>', 150;
    my %packages = ( indexed => 'Tenuto::Indexed', init => 'Tenuto::Init', linalg => 'Tenuto::Linalg', fft => 'Tenuto::FFT' );
    my ( @functions, @methods );
    for my $row ( sort keys %rows ) {
        my ($namespace) = $rows{$row} =~ /^namespace = "(\w+)"/m;
        my ( $package, $name ) = $namespace ? ( $packages{$namespace}, $row =~ s/\A${namespace}_//r ) : ( 'Tenuto', $row );
        push @functions, $row if !$package->can($name) || !eval { Exporter::export( $package, 'Importer', $name ); 1 };
        my $is_method = $rows{$row} =~ /^arguments = \W+\w+[,"']/m && $rows{$row} !~ /"no_method"|"select"/;
        push @methods, $row if $is_method && !$namespace && !Tenuto::Tensor->can($row);
    }
    is_deeply \@functions, [], 'each is a function that can be imported';
    is_deeply \@methods,   [], 'and a method';
};

subtest 'the names of built-in functions are left alone' => sub {
    is_deeply [ grep { main->can($_) } qw(sort split any all abs sin index select rand) ], [];
    is_deeply Tenuto::sort( [ 2, 3, 1 ], descending => 1 )->to_array,                      [ 3, 2, 1 ];
};

subtest 'lists may be spread out' => sub {
    is_deeply [ zeros( 2, 3, dtype => 'int8' )->shape ], [ 2, 3 ];
    is_deeply [ ones(1)->tile( 2, 3 )->shape ],          [ 2, 3 ];
    my @rows = ( tensor( [ 1, 2 ] ), tensor( [ 3, 4 ] ) );
    is_deeply arrays( concat(@rows), concat( \@rows ) ), [ ( [ 1 .. 4 ] ) x 2 ];
    is_deeply stack( @rows, axis => 1 )->to_array,       [ [ 1, 3 ], [ 2, 4 ] ];
    is concat( (@rows) x 500 )->size, 2000;
};

subtest 'options by position' => sub {
    is_deeply arrays( arange(3), arange( 1, 3 ), arange( 0, 1, 0.5 ), arange( 1, 6, step => 2 ) ),
        [ [ 0, 1, 2 ], [ 1, 2 ], [ 0, 0.5 ], [ 1, 3, 5 ] ];
    is_deeply arrays( map { arange(4)->clip(@$_) } [ 1, 2 ], [ undef, 2 ], [ min => 1 ] ),
        [ [ 1, 1, 2, 2 ], [ 0, 1, 2, 2 ], [ 1, 1, 2, 3 ] ];
    is_deeply ones(1)->clip( '-Inf', 0 )->to_array,            [0];
    is_deeply ones( 2, 3 )->sum( 1, keepdims => 1 )->to_array, [ [3], [3] ];
};

subtest 'options that may be absent' => sub {
    my $x = tensor( [ [ 1, 2 ], [ 3, 4 ] ] );
    is_deeply arrays( $x->cumulative_sum( axis => 1 ), $x->take( [3] ) ),          [ [ [ 1, 3 ], [ 3, 7 ] ], [4] ];
    is_deeply [ concat( $x, $x )->shape, concat( $x, $x, axis => undef )->shape ], [ 4, 2, 8 ];
    is_deeply [ eye(2)->shape, eye( 2, 3 )->shape ],                               [ 2, 2, 2, 3 ];
    is_deeply [ map { ( $_->dtype, $_->device ) } $x->ones_like, $x->ones_like( requires_grad => 1 ) ],
        [qw(int64 cpu float32 cpu)];
};

subtest 'choices and real options' => sub {
    my $x = tensor( [ 1, 3 ], dtype => 'float64' );
    is_deeply arrays( map { $x->pad( [ 1, 0 ], @$_ ) } [], [ value => 7 ], [ mode => 'edge' ] ),
        [ [ 0, 1, 3 ], [ 7, 1, 3 ], [ 1, 1, 3 ] ];
    is_deeply arrays( $x->var, $x->var( correction => 1.5 ) ), [ 1, 4 ];
};

subtest 'several results are a list' => sub {
    my $x = tensor( [ 5, 7, 5 ] );
    is_deeply arrays( $x->topk(1) ),                       [ [7], [1] ];
    is_deeply arrays( scalar $x->topk(1) ),                [ [7] ], 'or the first';
    is_deeply arrays( $x->unique_all ),                    [ [ 5, 7 ], [ 0, 1 ], [ 0, 1, 0 ], [ 2, 1 ] ];
    is_deeply arrays( $x->split( [ 1, 2 ] ) ),             [ [5], [ 7, 5 ] ];
    is_deeply arrays( zeros(0)->unstack ),                 [];
    is_deeply arrays( arange(1000)->unstack ),             [ 0 .. 999 ];
    is_deeply arrays( arange(99)->split( [ (1) x 99 ] ) ), [ map { [$_] } 0 .. 98 ];
};

subtest 'an update has three forms' => sub {
    my ( $x, $out, $mask ) = ( tensor( [ 1, 2 ] ), tensor( [ 0, 0 ] ), tensor( [ 1, 0 ], dtype => 'bool' ) );
    is_deeply arrays( $x->masked_fill( $mask, 7 ), $x ), [ [ 7, 2 ], [ 1, 2 ] ];
    $x->masked_fill( $mask, 8, out => $out );
    $x->masked_fill_( $mask, 9 );
    is_deeply arrays( $out, $x ), [ [ 8, 2 ], [ 9, 2 ] ];
};

subtest 'text, and lists of integers that may be absent' => sub {
    my $x = tensor( [ [ 1, 2 ], [ 3, 4 ] ] );
    is_deeply arrays( einsum( 'ii', $x ), einsum( 'ij,j->i', $x, [ 1, 1 ] ) ), [ 5, [ 3, 7 ] ];
    is_deeply arrays( $x->tensordot($x), $x->tensordot( $x, a_axes => 0, b_axes => [0] ) ),
        [ 30, [ [ 10, 14 ], [ 14, 20 ] ] ];
};

subtest 'arrays as operands' => sub {
    is_deeply( ( tensor( [ 1, 2 ] ) + [ 10, 20 ] )->to_array, [ 11, 22 ] );
    cmp_ok( ( zeros( 1, dtype => 'float64' ) + [0.1] )->item, '==', 0.1, 'are not rounded' );
};

done_testing;
