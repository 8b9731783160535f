# Modules, optimizers, batches and checkpoints as Perl has them. The core's own tests check the arithmetic.
use v5.26;
use warnings;
use experimental 'signatures';

use File::Temp    qw(tempdir);
use FindBin       qw($Bin);
use List::Util    qw(pairkeys pairmap);
use Storable      qw(dclone retrieve);
use Tenuto        qw(arange compile live_handles manual_seed ones randn tensor zeros);
use Tenuto::NN    qw(:all);
use Tenuto::Optim qw(:all);
use Test::More;

package Net {
    use parent 'Tenuto::NN::Module';
    use Tenuto::NN qw(:all);

    sub new ($class) {
        my $self = $class->SUPER::new(
            embed  => Embedding( 5, 4 ),
            gain   => Tenuto::ones( 4, requires_grad => 1 ),
            offset => Tenuto::zeros(5),
            blocks => [ Sequential( norm => BatchNorm1d(4), drop => Dropout(0.5) ) ],
        );
        $self->{head} = Linear( 4, 5, bias => 0 );
        $self->{head}{weight} = $self->{embed}{weight};
        return $self;
    }

    sub forward ( $self, $tokens ) {
        return $self->{head}->( $self->{blocks}[0]->( $self->{embed}->($tokens) * $self->{gain} ) ) + $self->{offset};
    }
}

my $TOKENS = tensor( [ 0, 2, 3, 4 ] );

sub values_of ($module) {
    return { pairmap { $a => $b->to_array } $module->named_state };
}

sub leaf ($grad) { return zeros( 1, requires_grad => 1 )->set_grad( tensor( [$grad], dtype => 'float32' ) ) }

sub refuses ( $code, $pattern ) {
    return like eval { $code->(); 'no error' } // $@, qr/\A$pattern.* at \Q${\ __FILE__ }\E line/;
}

subtest 'parts have the keys and the order of PyTorch' => sub {
    my $net = Net->new;
    is_deeply [ pairkeys $net->named_parameters ], [qw(gain embed.weight blocks.0.norm.weight blocks.0.norm.bias)];
    is_deeply [ pairkeys $net->named_buffers ],
        [ 'offset', map { "blocks.0.norm.$_" } qw(running_mean running_var num_batches_tracked) ];
    is_deeply [ ( pairkeys $net->named_state )[ 0, 1, -1 ] ], [qw(gain offset head.weight)];
    is_deeply [ pairkeys MultiheadAttention( 4, 2 )->named_parameters ],
        [qw(in_proj_weight in_proj_bias out_proj.weight out_proj.bias)];
};

subtest 'every layer runs, and its parameters get gradients' => sub {
    my %required = (
        Conv      => [ 2, 2, 3 ],
        BatchNorm => [2],
        GroupNorm => [ 1, 2 ],
        Norm      => [4],
        Linear    => [ 4, 3 ],
        Pool      => [2]
    );

    # Those that need more than such an input have tests of their own.
    my $is_apart = qr/Embedding|Unflatten|Unpool|Upsample|huffle|Fold|Unfold/x;
    for my $name ( grep { !/$is_apart|LSTM|GRU|RNN|Transformer|Cosine/x } Tenuto::NN::Layers::names() ) {
        my ($kind) = $name =~ /(Conv|BatchNorm|GroupNorm|Norm|Linear|Pool)/;
        my ($axes) = $name =~ /(\d)d/;
        my $layer  = Tenuto::NN->can($name)->( $kind ? @{ $required{$kind} } : () );
        my $x      = randn( [ 3, 2, (4) x ( $axes // 1 ) ], requires_grad => 1 );
        $layer->($x)->sum->backward;
        is_deeply [ grep { !defined $_->grad } $x, $layer->parameters ], [], $name;
    }
};

subtest 'options go by name, or numbers by position' => sub {
    my $x = tensor( [ [ -2, 4 ] ], dtype => 'float32' );
    is_deeply [ map { $_->($x)->to_array } LeakyReLU(0.5), Softmax( dim => 0 ) ], [ [ [ -1, 4 ] ], [ [ 1, 1 ] ] ];
    is_deeply [ Conv2d( 2, 6, [ 3, 1 ], 2, padding => [ 1, 0 ], groups => 2 )->( ones( 2, 5, 8 ) )->shape ],
        [ 6, 3, 4 ];
    refuses sub { Linear(1) },                      'Linear: takes 2 by position';
    refuses sub { Linear( 1, 1, bais => 0 ) },      'Linear: unknown option "bais"';
    refuses sub { Conv1d( 3, 4, 1, groups => 2 ) }, 'initial_filters: the channels';
    refuses sub {
        Sequential( ReLU(), sub { 1 } );
    }, 'Sequential: expected modules';
};

subtest 'attention' => sub {
    my ( $layer, $x ) = ( MultiheadAttention( 4, 2, batch_first => 1 ), randn( [ 1, 3, 4 ] ) );
    my $first = $layer->( $x->index(':, :1') );
    my $mask  = tensor( [ [ 0, 1, 1 ] ], dtype => 'bool' );
    for my $masked ( $layer->( $x, is_causal => 1 ), $layer->( $x, $x, $x, key_padding_mask => $mask ) ) {
        cmp_ok abs( $masked->index(':, :1') - $first )->max->item, '<', 1e-5;
    }
};

subtest 'the mode reaches dropout and batch norm' => sub {
    manual_seed(0);
    my $net = Net->new;
    isnt $net->($TOKENS)->to_string, $net->($TOKENS)->to_string;
    my $trained = values_of($net);
    my $in_use  = $net->eval;
    is $in_use->($TOKENS)->to_string, $in_use->($TOKENS)->to_string;
    is_deeply values_of($net), $trained;
    is $trained->{'blocks.0.norm.num_batches_tracked'}, 2;
};

subtest 'to keeps ties and integers' => sub {
    my $net = Net->new->to('float64');
    is $net->{head}{weight}->id, $net->{embed}{weight}->id;
    is_deeply [ map { $_->dtype } $net->buffers ], [ ('float64') x 3, 'int64' ];
    refuses sub { $net->to('cuda:99') }, 'module_to: ';
    is_deeply [ map { $_->requires_grad } $net->parameters ], [ (1) x 4 ];
};

subtest 'an optimizer refuses to train what to has replaced' => sub {
    my ( $moved, $kept ) = ( Linear( 1, 1 ), Linear( 1, 1 ) );
    my ( $stale, $sound ) = map { SGD( [ $_->parameters ], lr => 1 ) } $moved, $kept;
    $moved->to('float64');
    my $before = $kept->to('float32')->{bias}->item;
    $kept->( ones(1) )->sum->backward;
    $sound->step;
    cmp_ok abs( $before - 1 - $kept->{bias}->item ), '<', 1e-6;
    refuses sub { $stale->step }, 'optimizer_step: .* make the optimizer after it';
};

subtest 'a state dict is loaded whole or not at all' => sub {
    my ( $net, $other ) = ( Net->new, Net->new );
    my ( $before, $state ) = ( values_of($net), $other->state_dict );
    refuses sub { $net->load_state_dict( { %$state, extra => 1 } ) }, 'load_state: the key "extra" is unexpected';
    refuses sub { $net->load_state_dict( { %$state, 'head.weight' => ones(4) } ) }, 'load_state: "head.weight" is';
    is_deeply values_of($net),                            $before;
    is_deeply values_of( $net->load_state_dict($state) ), values_of($other);
    is_deeply $net->load_state_dict( { gain => [ 1 .. 4 ], extra => 1 }, strict => 0 )->{gain}->to_array, [ 1 .. 4 ];
};

sub epoch_of ($batches) {
    my @epoch;
    while ( my ($x) = $batches->next_batch ) { push @epoch, $x->to_array }
    return \@epoch;
}

subtest 'batches' => sub {
    my @options = ( [], [ drop_last => 1 ], [ rank => 1, ranks => 2 ] );
    is_deeply [ map { epoch_of( Batches( [ arange(7) ], 4, shuffle => 0, @$_ ) ) } @options ],
        [ [ [ 0 .. 3 ], [ 4 .. 6 ] ], [ [ 0 .. 3 ] ], [ [ 1, 3 ], [5] ] ];
    my $batches = Batches( [ arange(10) ], 4, seed => 3 );
    my @epochs  = map { epoch_of($batches) } 1, 2;
    is_deeply [ map { @$_ } @{ $epochs[$_] } ], Tenuto::shuffled_order( 10, 3, $_ )->to_array for 0, 1;
    is_deeply epoch_of( dclone( $batches->set_step(4) ) ), [ @{ $epochs[1] }[ 1, 2 ] ];
    refuses sub { Batches( [ ones(2), ones(3) ], 1 ) }, 'batches: expected a list of tensors of one length';
    refuses sub { Batches( [ ones(9) ], 3, ranks => 2 ) }, 'batches: rank 0 of 2';
};

SKIP: {
    skip 'this Perl has no threads', 1 if !eval { require threads };
    my $leaf      = leaf(1);
    my $optimizer = SGD( [$leaf], lr => 2 );
    threads->create( sub { $optimizer->step } )->join;
    $optimizer->step;
    is $leaf->item, -4, "an object outlasts a thread's copy of it";
}

subtest 'groups, schedules and clipping' => sub {
    my @leaves    = ( leaf(3), leaf(-4) );
    my $optimizer = SGD( [ { params => [ $leaves[0] ] }, { params => [ $leaves[1] ], lr => 2 } ], lr => 8 );
    is clip_grad_norm( \@leaves, 10 )->item, 5;
    clip_grad_value( \@leaves, 1 );
    $optimizer->step;
    is_deeply [ map { $_->item } @leaves ], [ -8, 2 ];
    refuses sub { $optimizer->configure( lr => 1, betas => 1 ) }, 'optimizer_set: ';
    refuses sub { dclone($optimizer) },                           'freeze: ';

    my $schedule =
        SequentialLR( [ LinearLR( $optimizer, 0.5, total_iters => 2 ), StepLR( $optimizer, 2, 0.25 ) ], [2] );
    my @rates;
    while ( $schedule->epoch < 5 ) {
        push @rates, $optimizer->setting('lr');
        $schedule->step;
    }
    is "@rates", '4 6 8 8 2';
};

sub losses ( $net, $optimizer, $compiles = 0 ) {
    my $step = sub () {
        my $loss = $net->($TOKENS)->cross_entropy($TOKENS);
        $optimizer->zero_grad;
        $loss->backward;
        $optimizer->step;
        return $loss;
    };
    $step = compile($step) if $compiles;
    return [ map { $step->()->item } 1 .. 3 ];
}

subtest 'a checkpoint resumes bit for bit, and nothing leaks' => sub {
    my ( $path, $handles ) = ( tempdir( CLEANUP => 1 ) . '/run.safetensors', live_handles );
    {
        my ( $first, $resumed ) = map { [ $_, RMSprop( [ $_->parameters ], momentum => 0.5 ) ] } Net->new, Net->new;
        losses(@$first);
        save_checkpoint( $path, @$first, epoch => 7, step => 3 );
        my $expected = losses(@$first);
        is_deeply [ load_checkpoint( $path, @$resumed, qw(step epoch) ) ], [ 3, 7 ];
        is_deeply losses(@$resumed),                                       $expected;
        refuses sub { load_checkpoint( $path, Linear( 1, 1 ) ) }, 'checkpoint_load: ';
        load_checkpoint( $path, @$resumed );
        cmp_ok abs( losses( @$resumed, 1 )->[-1] - $expected->[-1] ), '<', 1e-3, 'compiled too';
    }
    is live_handles, $handles;
};

subtest 'a checkpoint of chosen tensors leaves the rest' => sub {
    my ( $path, $first, $other ) = ( tempdir( CLEANUP => 1 ) . '/bias', Linear( 2, 2 ), Linear( 2, 2 ) );
    my $weight = $other->{weight}->to_array;
    save_checkpoint( $path, { bias => $first->{bias} }, Adam( [ $first->{bias} ] ), step => 3 );
    is load_checkpoint( $path, { bias => $other->{bias} }, Adam( [ $other->{bias} ] ), 'step' ), 3;
    is_deeply [ map { $other->{$_}->to_array } qw(bias weight) ], [ $first->{bias}->to_array, $weight ];
    refuses sub { load_checkpoint( $path, $other ) }, 'checkpoint_load: ';
};

subtest 'a Parameter is one while it is frozen, in an array, added later or copied' => sub {
    my $net = Tenuto::NN::Module->new( frozen => Parameter( ones(1), 0 ), gains => [ Parameter( ones(1) ), ones(1) ] );
    $net->{late} = Parameter( ones(1) );
    for my $each ( $net, dclone($net)->to('float64')->requires_grad_(0) ) {
        is_deeply [ pairkeys $each->named_parameters ], [qw(frozen late gains.0)];
    }
    is_deeply [ map { $_->requires_grad ? 1 : 0 } $net->parameters ], [ 0, 1, 1 ];
    is + ( 2 * $net->{late} )->item, 2;
};

package Gain {    ## no critic (ProhibitMultiplePackages)
    use parent 'Tenuto::NN::Module';
    use Tenuto::NN qw(:all);

    sub new ($class) {
        my $inner = Sequential( Linear( 1, 1 ), Dropout(1) );
        $inner->load_state_dict( { '0.weight' => [ [3] ], '0.bias' => [1] } );
        return $class->SUPER::new( inner => $inner, blocks => [ ReLU() ], scale => 2 )->train(0);
    }

    sub forward ( $self, $x ) {
        $x = $_->forward($x) for @{ $self->{blocks} };
        return $self->{inner}->($x) * $self->{scale} + ( $self->{shift} // 0 );
    }
}

subtest 'a compiled sub follows the modules that it runs' => sub {
    my %changes = (
        mode           => sub ($net) { $net->train },
        attribute      => sub ($net) { $net->{scale} += 2**-20 },
        'new key'      => sub ($net) { $net->{shift}            = 1 },
        parameter      => sub ($net) { $net->{inner}{0}{weight} = ones( 1, 1 ) },
        'no bias'      => sub ($net) { delete $net->{inner}{0}{bias} },
        layer          => sub ($net) { $net->{inner}{0}  = Tanh() },
        'listed layer' => sub ($net) { $net->{blocks}[0] = Tanh() },
        'longer list'  => sub ($net) { push @{ $net->{blocks} }, Tanh() },
    );
    for my $name ( sort keys %changes ) {
        my ( $net, $x ) = ( Gain->new, ones(1) );
        my @compiled = ( compile($net), compile( sub ($y) { $net->($y) } ) );
        is_deeply [ map { $_->($x)->item } @compiled ], [ 8, 8 ];
        $changes{$name}->($net);
        isnt $net->($x)->item, 8;
        cmp_ok abs( $_->($x) - $net->($x) )->item, '<', 1e-6, $name for @compiled;
    }
};

subtest 'a step that changes no module is traced once' => sub {
    my ( $net, $traces ) = ( Net->new, 0 );
    my $step = compile(
        sub () {
            $traces++;
            return Softmax(1)->( $net->train->($TOKENS) );
        }
    );
    for ( 1 .. 3 ) {
        $step->();
        $net->train->($TOKENS);
    }
    is_deeply values_of( dclone($net) ), values_of($net);
    is $traces, 1;
};

subtest "a compiled module takes its module's place" => sub {
    my $net = Sequential( compile( Gain->new ), Linear( 1, 1 ) );
    is_deeply [ pairkeys $net->named_state ], [qw(0.inner.0.weight 0.inner.0.bias 1.weight 1.bias)];
    is $net->train->{0}->( ones(1) )->item, 0;
    $net->{0}{scale} = 1;
    is dclone( $net->train(0)->to('float64') )->{0}->( ones(1) )->item, 4;
    is $net->{0}->module->{inner}{0}{weight}->dtype,                'float64';
};

# tests/python/test_released_modules.py describes the files.
subtest 'what the first release stored' => sub {
    plan skip_all => 'this Storable is older than the one that wrote the module' if Storable::BIN_MINOR() < 11;
    my @trained = qw(gain shift inner.weight inner.bias blocks.0.weight blocks.0.bias head.bias);
    for my $language (qw(perl rust)) {
        my $net = retrieve("$Bin/../compatibility/module_1.storable");
        is_deeply [ $net->training, pairkeys $net->named_buffers ], [qw(0 frozen offset)];
        $net = Tenuto::NN::Module->new( %$net{qw(inner gain frozen blocks shift head offset)}, frozen => Parameter( ones(2), 0 ) )
            if $language eq 'rust';
        my $optimizer = SGD( [ $net->parameters ], momentum => 0.9 );
        load_checkpoint( "$Bin/../compatibility/${language}_1.safetensors", $net, $optimizer );
        my ( $before, %named ) = ( values_of($net), $net->named_parameters );
        $_->set_grad( zeros(2) ) for @named{@trained};
        $optimizer->step;
        is_deeply [ map { $before->{$_}[0] - $named{$_}->to_array->[0] } @trained ],
            [ map { unpack( '%32C*', $_ ) / 2 } @trained ], $language;
    }
};

done_testing;
