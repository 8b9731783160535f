# Runs and records the operations that Tenuto::define_operation makes, and checkpointed subs.
package Tenuto::Custom;

use v5.26;
use warnings;
use experimental 'signatures';

use overload        ();
use Scalar::Util    qw(reftype);
use Tenuto::Context ();
use Tenuto::Native  qw(fail options);

sub _apply ( $name, $forward, $backward, @arguments ) {
    my $context = bless { _saved => [] }, 'Tenuto::Context';
    my @outputs = do {
        Tenuto::Native::pause_in_scope();
        $forward->( $context, my @copies = @arguments );
    };

    # From here on the tape holds the saved tensors, so that it can check and free them.
    my @results = Tenuto::Native::record(
        $name,
        \@arguments,
        \@outputs,
        [ splice @{ $context->{_saved} } ],
        sub ( $saved, $needed, $grads ) {
            local @$context{qw(_saved _needed)} = ( $saved, $needed );
            return [ $backward->( $context, @$grads ) ];
        }
    );
    return wantarray ? @results : $results[0];
}

sub define ( $name, @options ) {
    fail( define_operation => 'expected a name' ) if !length $name || ref $name;
    my @subs = options( define_operation => [qw(forward backward)], @options );
    fail( define_operation => 'forward and backward have to be subs' ) if grep { ref ne 'CODE' } @subs;
    return sub (@arguments) { _apply( $name, @subs, @arguments ) };
}

# A result holds its history, which holds the sub that is run again. So that sub holds no result for long.
sub checkpoint ( $code, @arguments ) {
    my $is_callable = ( reftype($code) // q{} ) eq 'CODE' || ref $code && overload::Method( $code, '&{}' );
    fail( checkpoint => 'expected a sub' ) if !$is_callable;
    my ( $wants_list, %first ) = (wantarray);
    my $run = sub {
        my @copies  = @arguments;
        my @results = $wants_list ? $code->(@copies) : scalar $code->(@copies);
        push @{ $first{results} }, @results if $first{results};
        return;
    };
    local $first{results} = [];
    Tenuto::Native::checkpoint($run);
    return $wants_list ? @{ $first{results} } : $first{results}[0];
}

1;
