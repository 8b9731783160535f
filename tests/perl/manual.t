# The installed manual is well formed, and describes all that is public.
use v5.26;
use warnings;
use experimental 'signatures';

use B              qw(svref_2object);
use File::Basename qw(dirname);
use Pod::Checker;
use Symbol          qw(qualify_to_ref);
use Tenuto          ();
use Tenuto::Embedder ();
use Tenuto::FFT     ();
use Tenuto::Indexed ();
use Tenuto::Init    ();
use Tenuto::LanguageModel ();
use Tenuto::Linalg  ();
use Tenuto::Lugh    ();
use Tenuto::Model   ();
use Tenuto::NN      ();
use Tenuto::Optim   ();
use Tenuto::Tokenizer ();
use Test::More;

my $root = dirname $INC{'Tenuto.pm'};

# The names in a page's headings, and the methods in its usage lines.
sub described_in ($page) {
    my $checker = Pod::Checker->new( -quiet => 1, -warnings => 2 );
    $checker->parse_from_file( "$root/$page", \*STDERR );
    is_deeply [ $checker->num_errors, $checker->num_warnings ], [ 0, 0 ], "$page is well formed";
    open my $file, '<', "$root/$page" or BAIL_OUT("$page: $!");
    my @lines = <$file>;
    close $file;
    my @headings = map { s/\A=head2 |\(.*?\)//gr } grep { /\A=head2 / } @lines;
    return ( map { /[\w:]+/g } @headings ), map { /\A +\$\w+->(\w+_)\(/ } @lines;
}

# Those that a package defines and does not import, but for Perl's hooks.
sub public_subs ($package) {
    my @names = grep { /\A(?:[a-z]\w*|T)\z/ && $package->can($_) } keys %{ *{ qualify_to_ref("${package}::") } };
    return grep { svref_2object( $package->can($_) )->GV->STASH->NAME eq $package } sort @names;
}

my @operations = described_in('Tenuto/Operations.pod');
my %described  = (
    'Tenuto'          => [ described_in('Tenuto.pm'),         @operations ],
    'Tenuto::Tensor'  => [ described_in('Tenuto/Tensor.pm'),  @operations ],
    'Tenuto::Indexed' => [ described_in('Tenuto/Indexed.pm'), map { /\ATenuto::Indexed::(\w+)/ } @operations ],
    'Tenuto::Init'    => [ described_in('Tenuto/Init.pm'),    map { /\ATenuto::Init::(\w+)/ } @operations ],
    'Tenuto::Linalg'  => [ described_in('Tenuto/Linalg.pm'),  map { /\ATenuto::Linalg::(\w+)/ } @operations ],
    'Tenuto::FFT'     => [ described_in('Tenuto/FFT.pm'),     map { /\ATenuto::FFT::(\w+)/ } @operations ],
    'Tenuto::NN'      => [ map { described_in("Tenuto/$_.pm") } qw(NN NN/Layers) ],
    map { ( "Tenuto::$_" => [ described_in( "Tenuto/$_.pm" =~ s{::}{/}r ) ] ) }
        qw(Compiled Context CUDA Embedder Generator Graph Lugh Lugh::Context Lugh::Graph Lugh::Ops Lugh::Quant Lugh::Tensor),
    qw(LanguageModel LanguageModel::Stream Model NN::Hook NN::TransformerStack Optim::GradScaler),
    qw(NN::Batches NN::Module NN::MultiheadAttention NN::Sequential Optim Optim::Optimizer Optim::Schedule Tokenizer),
);
for my $package ( sort keys %described ) {
    my %is_described = map { $_ => 1 } @{ $described{$package} };
    is_deeply [ grep { !$is_described{$_} } public_subs($package) ], [], "all of $package is described";
}
is_deeply [ sort @Tenuto::EXPORT_OK ], [ public_subs('Tenuto') ], 'and every function can be imported';

done_testing;
