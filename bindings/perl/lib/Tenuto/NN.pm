package Tenuto::NN;

use v5.26;
use warnings;
use experimental 'signatures';

use Exporter                       qw(import);
use Scalar::Util                   qw(blessed);
use Symbol                         qw(qualify_to_ref);
use Tenuto::Native                 qw(fail);
use Tenuto::NN::Batches            ();
use Tenuto::NN::Layers             ();
use Tenuto::NN::MultiheadAttention ();
use Tenuto::NN::Parameter          ();
use Tenuto::NN::Sequential         ();
use Tenuto::NN::TransformerStack   ();

our $VERSION = '0.1.0';

my @CLASSES = ( Tenuto::NN::Layers::names(), qw(Batches MultiheadAttention Parameter Sequential TransformerDecoder TransformerEncoder) );
our @EXPORT_OK   = ( @CLASSES, qw(load_checkpoint save_checkpoint) );
our %EXPORT_TAGS = ( all => \@EXPORT_OK );

for my $name (@CLASSES) {
    my $class = "Tenuto::NN::$name";
    *{ qualify_to_ref($name) } = sub (@arguments) { $class->new(@arguments) };
}

sub _is ( $value, $class ) { return blessed $value && $value->isa($class) }

# The model's handle or the chosen tensors with their keys, the optimizers' handles, and then what follows those.
sub _state ( $function, $model, @rest ) {
    my $is_chosen = ref $model eq 'HASH';
    fail( $function, 'expected a module, or a hash of tensors' ) if !$is_chosen && !_is( $model, 'Tenuto::NN::Module' );
    my @handles;
    while ( _is( $rest[0], 'Tenuto::Optim::Optimizer' ) ) {
        my @optimizers;
        push @optimizers, shift @rest while _is( $rest[0], 'Tenuto::Optim::Optimizer' );
        push @handles,    map { $_->{handle} } @optimizers;
        next if !_is( $rest[0], 'Tenuto::Optim::GradScaler' );
        my $scaler = shift @rest;
        $scaler->attach($_) for @optimizers;
    }
    fail( $function, 'expected optimizers, and then counters' ) if grep { ref || !defined } @rest;
    my $state = $is_chosen ? [ %{$model}{ sort keys %$model } ] : Tenuto::NN::Tree->new($model)->{handle};
    return $state, \@handles, @rest;
}

sub save_checkpoint ( $path, @arguments ) {
    my ( $model, $optimizers, @counters ) = _state( checkpoint_save => @arguments );
    fail( checkpoint_save => 'expected name => value pairs' ) if @counters % 2;
    if ( ref $model eq 'ARRAY' ) { Tenuto::Native::tensor_checkpoint_save( $path, $model, $optimizers, \@counters ) }
    else { Tenuto::Native::tensor_module_save_checkpoint( $model, $path, $optimizers, \@counters ) }
    return;
}

sub load_checkpoint ( $path, @arguments ) {
    my ( $model, $optimizers, @names ) = _state( checkpoint_load => @arguments );
    my $counters = [ map { $_ => 0 } @names ];
    my @values = ref $model eq 'ARRAY' ? Tenuto::Native::tensor_checkpoint_load( $path, $model, $optimizers, $counters )
        : Tenuto::Native::tensor_module_load_checkpoint( $model, $path, $optimizers, $counters );
    return wantarray ? @values : $values[0];
}

1;

__END__

=head1 NAME

Tenuto::NN - layers, networks, batches and checkpoints

=head1 SYNOPSIS

    use Tenuto        qw(randn randint);
    use Tenuto::NN    qw(Sequential Linear ReLU Batches save_checkpoint);
    use Tenuto::Optim qw(AdamW);

    my $model     = Sequential( Linear( 784, 128 ), ReLU(), Linear( 128, 10 ) );
    my $optimizer = AdamW( [ $model->parameters ], lr => 1e-3 );
    my $batches   = Batches( [ randn( 256, 784 ), randint( [256], 0, 10 ) ], 64 );

    while ( my ( $x, $y ) = $batches->next_batch ) {
        $optimizer->zero_grad;
        $model->($x)->cross_entropy($y)->backward;
        $optimizer->step;
    }
    save_checkpoint( 'run.safetensors', $model, $optimizer, step => $batches->step );

=head1 DESCRIPTION

Layers have PyTorch's names, arguments, initial values and keys. Each is a L<Tenuto::NN::Module>, as a network of your own
is. The losses are operations, in L<Tenuto::Operations>.

Each class has a function of its name, which calls C<new> and is exported on request or with C<:all>. Required arguments
go by position and options by name; leading options that are numbers may go by position too.

=over

=item L<Tenuto::NN::Layers>

C<Linear>, convolutions, pooling, norms, C<Dropout>, C<Embedding>, C<Flatten>, the activations, recurrent layers and a
transformer's layers.

=item L<Tenuto::NN::Sequential>, L<Tenuto::NN::MultiheadAttention>, L<Tenuto::NN::TransformerStack>, L<Tenuto::NN::Parameter>, L<Tenuto::NN::Batches>

Each has a page of its own.

=back

=head1 CHECKPOINTS

=head2 save_checkpoint($path, $model, @optimizers, %counters)

Writes one safetensors file with the model's state, the optimizers and their schedules, the random state, and some named
whole numbers. If it fails, an earlier file of that name stays. To save and load only some of a model, such as its
adapters, give a reference to a hash of those tensors in its place. A gradient scaler comes after its optimizers.

=head2 load_checkpoint($path, $model, @optimizers, @counter_names)

Restores all that or, if it croaks, nothing, and returns those counters. The model needs the saved one's keys, and the
optimizers their groups and schedules, in any language. Each parameter gets the state that was saved for its key.

=cut
