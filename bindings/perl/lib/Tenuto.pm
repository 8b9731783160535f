# The extension adds a function for each operation, and most of the others.
package Tenuto;

use v5.26;
use warnings;
use experimental 'signatures';

use Exporter         qw(import);
use Tenuto::Compiled ();
use Tenuto::CUDA     ();
use Tenuto::MPI      ();
use Tenuto::Custom   ();
use Tenuto::Derivatives ();
use Tenuto::Files    ();
use Tenuto::Generator ();
use Tenuto::Graph    ();
use Tenuto::Native   ();
use Tenuto::PDL      ();
use Tenuto::Tensor   ();

our $VERSION = '0.1.0';

our @EXPORT_OK = (
    Tenuto::Native::function_names(__PACKAGE__),
    qw(from_pdl define_operation checkpoint compile no_grad autocast autocast_dtype with_progress),
    qw(jacobian hessian jvp),
    qw(load load_bytes list_tensors load_metadata save),
    qw(manual_seed set_num_threads get_num_threads instruction_set trim_memory live_handles),
);
our %EXPORT_TAGS = ( all => [ grep { !_is_built_in($_) } @EXPORT_OK ] );

# Later Perls have any and all.
sub _is_built_in ($name) {
    return 1 if $name eq 'any' || $name eq 'all';
    local $@ = undef;
    return eval { my $prototype = prototype "CORE::$name"; 1 };
}

sub from_pdl         ( $pdl, @options )  { return Tenuto::PDL::from_pdl( $pdl, @options ) }
sub define_operation ( $name, @options ) { return Tenuto::Custom::define( $name, @options ) }
sub checkpoint ( $code, @arguments ) { return Tenuto::Custom::checkpoint( $code, @arguments ) }
sub compile          ( $code, @options ) { return Tenuto::Compiled->new( $code, @options ) }

sub load          ( $path, @options )        { return Tenuto::Files::load( $path, @options ) }
sub load_bytes ( $bytes, @options ) { return Tenuto::Files::load_bytes( $bytes, @options ) }
sub list_tensors ( $path, @options ) { return Tenuto::Files::list_tensors( $path, @options ) }
sub load_metadata ( $path, @options )        { return Tenuto::Files::load_metadata( $path, @options ) }
sub save          ( $data, $path, @options ) { return Tenuto::Files::save( $data, $path, @options ) }

# Perl 5.26 and its successors disagree on whether an attribute or a signature comes first.
sub jacobian ( $output, $inputs, @options ) { return Tenuto::Derivatives::jacobian( $output, $inputs, @options ) }
sub hessian ( $output, $inputs, @options ) { return Tenuto::Derivatives::hessian( $output, $inputs, @options ) }
sub jvp ( $output, $inputs, $tangents, @options ) { return Tenuto::Derivatives::jvp( $output, $inputs, $tangents, @options ) }

sub no_grad : prototype(&) {
    my ($block) = @_;
    Tenuto::Native::pause_in_scope();
    return $block->();
}

sub autocast : prototype(&$$) {
    my ( $block, $device, $dtype ) = @_;
    Tenuto::Native::autocast_in_scope( $device, $dtype );
    return $block->();
}

sub with_progress : prototype(&$) {
    my ( $block, $report ) = @_;
    Tenuto::Native::fail( with_progress => 'expected a sub to report to' ) if !ref $report;
    local $Tenuto::Native::PROGRESS = $report;    ## no critic (ProhibitPackageVars)
    Tenuto::Native::watch_progress();
    return $block->();
}

sub autocast_dtype ($device) { return Tenuto::Native::tensor_autocast_dtype($device) }

sub manual_seed     ($seed)  { return Tenuto::Native::tensor_manual_seed($seed) }
sub set_num_threads ($count) { return Tenuto::Native::tensor_set_num_threads($count) }
sub get_num_threads () { return Tenuto::Native::tensor_num_threads() }
sub instruction_set () { return Tenuto::Native::tensor_instruction_set() }
sub trim_memory ()     { return Tenuto::Native::tensor_trim_memory() }
sub live_handles ()    { return Tenuto::Native::tensor_live_handles() }

1;

__END__

=head1 NAME

Tenuto - strided tensors and their gradients, from one small C library

=head1 SYNOPSIS

    use Tenuto qw(tensor no_grad);

    my $x = tensor( [ [ 1, 2, 3 ], [ 4, 5, 6 ] ] );
    my $w = tensor( [ 1, 0, -1 ], requires_grad => 1 );

    ( $x->matmul($w)**2 )->mean->backward;
    no_grad { $w -= 0.01 * $w->grad };
    print $w, "\n";

=head1 DESCRIPTION

Each operation in L<Tenuto::Operations> is a function, and a method of L<Tenuto::Tensor> if its first argument is a
tensor. Those on labelled axes are in L<Tenuto::Indexed>, linear algebra is in L<Tenuto::Linalg>, and Fourier
transforms are in L<Tenuto::FFT>. L<Tenuto::Model>, L<Tenuto::LanguageModel>, L<Tenuto::Embedder> and
L<Tenuto::Tokenizer> run pretrained models.

Required arguments go by position and options by name. Leading options that are numbers, lists or operands may go by
position too, as in C<arange(1, 10, 2)>. Dtypes and devices are names, and a tensor may stand for its dtype. A shape is
an array of sizes, outermost first; a last argument that the manual writes with C<@> may be an array or be spread out.
An operand may be a tensor, a number, a PDL ndarray, or nested arrays, whose numbers are not rounded. Several results
are a list, and in scalar context the first.

Nothing is exported unless it is asked for. The tag C<:all> has every function but those named like one of Perl's own,
such as C<abs>, C<any> and C<sort>. Call those as methods, or by their full names.

A failure croaks at the caller's line, names the operation and the cause, and changes nothing.

A new thread shares the tensors of its parent, and has a tape of its own. A forked process has copies.

=head1 MAKING TENSORS

=head2 tensor($data, dtype => undef, device => undef, requires_grad => 0)

A new tensor of a number, nested arrays, an ndarray, or another tensor. Whole numbers give C<int64>, others C<float32>,
L<Math::Complex> objects C<complex64>, and from Perl 5.36 on, booleans give C<bool>. With C<requires_grad> and no
C<dtype>, whole numbers give C<float32> too. Text that spells a real, such as C<'20.0'>, is one. A number of 2**31 or more
that Perl holds only as a float, such as C<3e9>, makes its list C<float64>. Tensors in a list keep their dtype. Ragged
rows, undef, and text that is not a number are refused.

=head2 from_packed($bytes, $shape, dtype => 'float32', device => undef, requires_grad => 0)

A new tensor of native bytes in row-major order, as C<pack> makes them. Their count has to match the shape.
For a quantized dtype such as C<q4_k>, they are its blocks.

=head2 from_pdl($ndarray, copy => undef, bad_as_nan => 0)

A tensor of an ndarray's elements. Its shape is the dimensions reversed, so rows stay rows. C<ldouble> and C<cldouble>
have no dtype. Bad values are refused, unless C<bad_as_nan> makes them NaN, and so integers C<float64>.

The two share their memory. These are copied instead: a slice or other child, a mapped file, an ndarray of 32 bytes or
fewer, and one with bad values. A true C<copy> always copies, and 0 croaks where it would have to.

Either may outlast the other, and the sharing ends if the ndarray changes its size. Neither library is told of the
other's writes: the tape does not check for them, and a PDL child that holds a copy of its data keeps the old values.

=head1 FILES

The formats are safetensors, sharded or not, GGUF, npy and npz. After a failure that the system reported, C<$!> has it.

=head2 load($path, device => undef, mmap => 0, ordered => 0, names => undef)

A reference to a hash of a file's tensors, or the lone tensor of an npy file or of C<save($tensor, $path)>. The content
tells the format. With C<ordered> it is always an array of C<< name => tensor >> pairs, in the file's order. With an
array of C<names> it has only those, in that order, whatever else the file holds. With C<mmap> a large file is mapped,
not read, and then nothing may change it in place while its tensors live.

=head2 load_bytes($bytes, device => undef, ordered => 0, names => undef)

The same for a file that is in a string of bytes. The tensors are copies.

=head2 list_tensors($path, ordered => 0)

For each tensor a hash of C<dtype>, C<shape> and C<is_loadable>, without reading any values. The dtype of one that cannot
be loaded is the file's own word, such as C<F6_E2M3>.

=head2 load_metadata($path, typed => 0, ordered => 0)

As C<load>, for its metadata, whose values are strings, numbers and arrays. Text that is not UTF-8 stays bytes. With
C<typed>, numbers are tensors and such text is a reference to its bytes, so that C<save> writes them as they were.

=head2 save($data, $path, metadata => undef, format => undef, version => undef, shard_bytes => undef, compress => 0, big_endian => 0)

Writes a tensor, a hash of them in sorted order, or an array of pairs, in the C<format> that is given or that the suffix
names. An existing file is replaced only once the new one is whole.

C<metadata> is a hash or an array of pairs. Safetensors takes only strings. In GGUF a whole number is C<uint32>, an array
of them C<int32>, and a fraction C<float32>. For another type give a tensor, as in
C<< tensor(10000, dtype => 'float32') >>. Before Perl 5.36, a number that has been used as a string counts as one.

=head1 GRADIENTS

=head2 backward($outputs, gradient => undef, retain_graph => 0, create_graph => 0)

As L<Tenuto::Tensor>'s method, for one output or an array of them. With an array, C<gradient> has one, or undef, for
each.

=head2 grad($outputs, $inputs, grad_outputs => undef, retain_graph => 0, create_graph => 0, allow_unused => 0)

The gradients of the inputs, as a list. It changes no leaf. Outputs and inputs are each a tensor or an array of them,
and C<grad_outputs> is like C<backward>'s C<gradient>. An input that went into no output croaks, or with
C<allow_unused> gets undef.

=head2 jacobian($output, $inputs, create_graph => 0, allow_unused => 0)

The derivative of the output by each input, as a list. Each has the output's axes and then the input's. It takes a pass
for each element of the output. With C<allow_unused>, an input that the output does not depend on gets zeros.

=head2 hessian($output, $inputs, create_graph => 0, allow_unused => 0)

The second derivatives of one number: a tensor for each pair of inputs, row by row.

=head2 jvp($output, $inputs, $tangents, create_graph => 0, allow_unused => 0)

How fast the output changes as each input moves along its tangent.

=head2 checkpoint($sub, @arguments)

Returns C<< $sub->(@arguments) >>, and keeps none of the values that its gradient needs. The backward pass calls the sub
again to find them. That call draws the same random numbers, and moves no running statistics.

=head2 define_operation($name, forward => sub { ... }, backward => sub { ... })

Returns a sub that runs an operation with a gradient of your own. C<forward> gets a L<Tenuto::Context> and that sub's
arguments, runs with the tape paused, and returns the outputs. C<backward> gets the context and the gradient of each
output, which is its own to change. It returns a gradient, or undef, for each argument. If it dies, the backward pass
dies with the same value, and no leaf changes.

A pass croaks if it meets an operation that ran on another thread. The context goes with the last result, unless
another thread drops that: then it stays until its own thread ends.

=head2 no_grad { ... }

Runs the block with this thread's tape paused, and returns what it returns.

=head2 autocast { ... } $device, $dtype

Runs the block in mixed precision, and returns what it returns. For tensors on C<'cpu'>, or on C<'cuda'>, products,
convolutions and attention are taken in C<'bfloat16'> or C<'float16'>, and the losses in float32. C<'float32'> switches
that off.

=head2 autocast_dtype($device)

The dtype of the innermost such block on this thread, or C<'float32'>.

=head1 GRAPHS

=head2 compile($sub, cache_size => 16)

Returns a L<Tenuto::Compiled>, which is called like the sub and runs a fused graph of its operations. To build one graph
and run it yourself, see L<Tenuto::Graph>; for Lugh's interface, L<Tenuto::Lugh>.

=head1 DTYPES AND SHAPES

=head2 result_type(@operands)

The dtype to which some tensors, numbers and dtypes are promoted together.

=head2 can_cast($from, $to)

Whether promoting the two dtypes gives the second.

=head2 isdtype($dtype, $kinds)

Whether a dtype is of a kind, or of any in an array. A kind is a dtype, C<signed integer>, C<unsigned integer>,
C<integral>, C<real floating>, C<complex floating>, C<numeric> or C<quantized>.

=head2 finfo($dtype), iinfo($dtype)

A reference to a hash of C<dtype>, C<bits>, C<min> and C<max>. That of C<finfo> has C<eps> and C<smallest_normal> too,
and for a complex dtype describes its parts.

=head2 broadcast_shapes(@shapes)

The sizes, as a list, of the shape to which some shapes broadcast. Each of those is an array.

=head1 SETTINGS

=head2 manual_seed($seed)

Starts the process's sequence of random numbers afresh. L<Tenuto::Generator> has its state, and other sequences.

=head2 get_num_threads, set_num_threads($count)

How many threads an operation may use, the caller's among them.

=head2 with_progress { ... } $sub

Runs the block, and returns what it returns. Its long calls on models call C<< $sub->($task, $done, $total) >>. If that
dies, the call is cancelled and dies with the same value. A signal's handler that dies does the same, in any such call.

=head2 instruction_set

The instruction set in use: C<sse2>, C<avx2>, C<avx512> or C<neon>.

=head2 trim_memory

Gives the memory that is kept for reuse back to the system.

=head2 live_handles

How many handles of tensors the process holds, for finding leaks.

=cut
