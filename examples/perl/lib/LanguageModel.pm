# A GGUF file's weights, settings and tokenizer, and the code of its architecture.
package LanguageModel;

use v5.26;
use warnings;
use experimental 'signatures';

use LanguageModel::GPT2      ();
use LanguageModel::Llama     ();
use LanguageModel::Sequence  ();
use LanguageModel::Tokenizer ();
use Tenuto                   qw(load load_metadata);

our $VERSION = '0.1.0';

my %ARCHITECTURES = ( gpt2 => \&LanguageModel::GPT2::logits, llama => \&LanguageModel::Llama::logits );

# The options are those of load.
sub new ( $class, $path, %options ) {
    my $self = bless { path => $path, weights => load( $path, %options ), metadata => load_metadata($path) }, $class;
    $self->{device} = $options{device} // 'cpu';
    my $name = $self->{architecture} = $self->{metadata}{'general.architecture'}
        // $self->refuse('the metadata has no general.architecture');
    my $known = join ' and ', sort keys %ARCHITECTURES;
    $self->{logits} = $ARCHITECTURES{$name} // $self->refuse("the architecture '$name' is not supported, only $known");
    $self->{tokenizer} = eval { LanguageModel::Tokenizer->new( $self->{metadata} ) } // $self->refuse($@);
    return $self;
}

sub refuse ( $self, $cause ) { die "$self->{path}: ", $cause =~ s/\A\Q$self->{path}\E: |\n\z//gr, "\n" }

sub device ($self) { return $self->{device} }

sub tokenizer ($self) { return $self->{tokenizer} }

# A text to come, of at most `capacity` tokens. The other option is `cache_dtype`.
sub sequence ( $self, %options ) { return LanguageModel::Sequence->new( $self, %options ) }

# The scores of the token that follows some ids. A tensor that goes unused means a variant that this code is not.
sub logits ( $self, @arguments ) {
    local $self->{unused} = { $self->{weights}->%* };
    my $logits = eval { $self->{logits}->( $self, @arguments ) } // $self->refuse($@);
    my ($unused) = sort keys $self->{unused}->%*;
    $self->refuse("the tensor $unused has no place in the architecture '$self->{architecture}'") if defined $unused;
    return $logits;
}

# ---- For the architectures ----

sub setting ( $self, $name, $default = undef ) {
    my $key = "$self->{architecture}.$name";
    return $self->{metadata}{$key} // $default // $self->refuse("the metadata has no $key");
}

sub count ( $self, $name, $default = undef ) {
    my $count = $self->setting( $name, $default );
    return $count =~ /\A[1-9][0-9]*\z/ ? 0 + $count : $self->refuse("$self->{architecture}.$name is not a count");
}

sub head_width ($self) {
    return $self->count( 'attention.key_length',
        $self->count('embedding_length') / $self->count('attention.head_count') );
}

# The heads and width of a block's keys. Its weights have to bear them out, so that a false count allocates nothing.
sub key_shape ( $self, $block ) {
    my $heads  = $self->count( 'attention.head_count_kv', $self->count('attention.head_count') );
    my $weight = $self->{weights}{"blk.$block.attn_qkv.weight"} // $self->weight("blk.$block.attn_k");
    return $heads, $self->head_width if $heads * $self->head_width <= ( ( $weight->shape )[0] // 0 );
    return $self->refuse( 'the tensor ' . $weight->name . " has too few rows for $heads heads" );
}

sub tensor_if_any ( $self, $name ) {
    delete $self->{unused}{$name};
    return $self->{weights}{$name};
}

sub weight ( $self, $layer ) {
    return $self->tensor_if_any("$layer.weight") // $self->refuse("the tensor $layer.weight is missing");
}

sub bias ( $self, $layer ) { return $self->tensor_if_any("$layer.bias") }

# The rows of a table, in float32.
sub look_up ( $self, $layer, $ids ) { return $ids->embedding( $self->weight($layer) )->to('float32') }

# A model with no output layer of its own shares the table of its tokens.
sub linear ( $self, $layer, $x ) {
    $layer = 'token_embd' if $layer eq 'output' && !defined $self->{weights}{'output.weight'};
    return $x->linear( $self->weight($layer), $self->bias($layer) );
}

1;
