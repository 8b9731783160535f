package Tenuto::Model;

use v5.26;
use warnings;
use experimental 'signatures';

use parent 'Tenuto::NN::Module';

use Tenuto::Native        qw(fail options);
use Tenuto::NN::Parameter ();

our $VERSION = '0.1.0';

sub _size (@where) {
    my $size = Tenuto::Native::tensor_model_size(@where);
    return $size >= 0 ? $size : Tenuto::Native::tensor_model_symbol(@where) || undef;
}

sub _port (@where) {
    my $rank = Tenuto::Native::tensor_model_rank(@where);
    local ( $@, $SIG{__DIE__} ) = ();    # a dtype that the file leaves out has no name
    my $dtype = eval { Tenuto::Native::tensor_model_dtype(@where) };
    return {
        name  => Tenuto::Native::tensor_model_name(@where),
        dtype => $dtype,
        shape => $rank < 0 ? undef : [ map { _size( @where, $_ ) } 0 .. $rank - 1 ],
    };
}

sub _ports ( $handle, $side ) {
    return [ map { _port( $handle, $side, $_ ) } 0 .. Tenuto::Native::tensor_model_count( $handle, $side ) - 1 ];
}

sub _weights ( $module, $kind, $class ) {
    my @keys = split /\0/, Tenuto::Native::tensor_module_keys( $module, $kind );
    return map { [ shift @keys, \bless( $_, $class ), $kind ] } Tenuto::Native::tensor_module_tensors( $module, $kind );
}

sub load ( $class, $source, @options ) {
    my ( $file, $device, $weights ) = options( load_model => [qw(file device weights)], @options );
    my $handle = Tenuto::Native::tensor_model_load( $source, $file // q{}, $device, $weights );
    my $module = Tenuto::Native::tensor_model_module($handle);
    my %model  = (
        handle  => $handle,
        inputs  => _ports( $handle, $Tenuto::Native::TENSOR_MODEL_INPUTS ),
        outputs => _ports( $handle, $Tenuto::Native::TENSOR_MODEL_OUTPUTS ),
        weights => [
            _weights( $module, $Tenuto::Native::TENSOR_PARAMETERS,      'Tenuto::NN::Parameter' ),
            _weights( $module, $Tenuto::Native::TENSOR_UNSAVED_BUFFERS, 'Tenuto::Tensor' ),
        ],
    );
    return $class->SUPER::new( _model => \%model )->train(0);
}

sub inputs  ($self) { return @{ $self->{_model}{inputs} } }
sub outputs ($self) { return @{ $self->{_model}{outputs} } }

sub run ( $self, $inputs ) {
    fail( run => 'expected a reference to a hash of the inputs' ) if ref $inputs ne 'HASH';
    my @results = Tenuto::Native::tensor_model_run( $self->{_model}{handle}, [ %$inputs{ sort keys %$inputs } ] );
    return { map { $_->{name} => shift @results } $self->outputs };
}

sub forward ( $self, @inputs ) {
    my @results = Tenuto::Native::tensor_model_call( $self->{_model}{handle}, \@inputs );
    return wantarray ? @results : $results[0];
}

sub save ( $self, $path, @options ) {
    my ($external_data) = options( save_model => ['external_data'], @options );
    Tenuto::Native::tensor_model_save( $self->{_model}{handle}, $path, $external_data // 0 );
    return $self;
}

## no critic (ProhibitUnusedPrivateSubroutines): Tenuto::NN::Tree calls these two.

# They are not in its hash, since a file may call one "training".
sub _own_parts ($self) { return @{ $self->{_model}{weights} } }

sub _after_move ($self) {
    my $module = Tenuto::Native::tensor_model_module( $self->{_model}{handle} );
    Tenuto::Native::tensor_module_set_tensor( $module, $_->[0], ${ $_->[1] }, $_->[2] ) for $self->_own_parts;
    return;
}

1;

__END__

=head1 NAME

Tenuto::Model - runs, trains and saves an ONNX model

=head1 SYNOPSIS

    use Tenuto::Model;
    use Tenuto::Tokenizer;

    my $name = 'Xenova/all-MiniLM-L6-v2';
    my ( $ids, $mask ) = Tenuto::Tokenizer->load($name)->encode_batch( ['The cat sleeps.'] );
    my $outputs = Tenuto::Model->load($name)->run( { input_ids => $ids, attention_mask => $mask, token_type_ids => 0 * $ids } );
    print join( ' x ', $outputs->{last_hidden_state}->shape ), "\n";

=head1 DESCRIPTION

A model is a L<Tenuto::NN::Module>, whose parameters are the file's weights. F<docs/onnx.md> lists what is supported.

=head1 METHODS

=head2 load($source, file => undef, device => 'cpu', weights => undef)

From a file, a folder, or the name of a model that C<hf download> has fetched. In those two, C<file> chooses another than
F<model.onnx> or F<onnx/model.onnx>. C<weights> is a dtype for its matrices, such as C<q8_0>.

=head2 inputs, outputs

A list of hashes, each with a C<name>, a C<dtype> and a C<shape>. A size that may vary is its name in the file, or undef.

=head2 run(\%inputs)

A reference to a hash of the outputs.

=head2 forward(@inputs)

Takes the inputs in order, and gives the outputs in order, or in scalar context the first. C<< $model->($x) >> calls it.

=head2 save($path, external_data => 0)

Writes an ONNX file with the weights as they are now. With C<external_data>, or over 2 GiB, they go to a new file beside it.

=cut
