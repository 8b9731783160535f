package Tenuto::NN::MultiheadAttention;

use v5.26;
use warnings;
use experimental 'signatures';

use parent 'Tenuto::NN::Module';

use Tenuto             qw(multi_head_attention xavier_weight zeros);
use Tenuto::Native     qw(arguments);
use Tenuto::NN::Layers ();

our $VERSION = '0.1.0';

sub new ( $class, @arguments ) {
    my @defaults = ( dropout => 0, bias => 1, batch_first => 0 );
    my %given    = arguments( MultiheadAttention => [qw(embed_dim num_heads)], \@defaults, @arguments );
    my $width    = $given{embed_dim};
    my $self     = $class->SUPER::new(
        %given{qw(embed_dim num_heads dropout batch_first)},
        in_proj_weight => xavier_weight( [ 3 * $width, $width ], requires_grad => 1 ),
        in_proj_bias   => $given{bias} ? zeros( 3 * $width, requires_grad => 1 ) : undef,
        out_proj       => Tenuto::NN::Linear->new( $width, $width, bias => 0 ),
    );
    $self->{out_proj}{bias} = zeros( $width, requires_grad => 1 ) if $given{bias};
    return $self;
}

sub forward ( $self, @arguments ) {
    my @defaults = ( key => undef, value => undef, key_padding_mask => undef, attn_mask => undef, is_causal => 0 );
    my %given    = arguments( multi_head_attention => ['query'], \@defaults, @arguments );
    my $key      = $given{key} // $given{query};
    my $heads    = multi_head_attention(
        $given{query},                                    $key,
        $given{value} // $key,                            $self->{num_heads},
        $self->{in_proj_weight},                          %$self{qw(in_proj_bias batch_first)},
        %given{qw(key_padding_mask attn_mask is_causal)}, dropout_p => $self->{training} ? $self->{dropout} : 0,
    );
    return $self->{out_proj}->($heads);
}

1;

__END__

=head1 NAME

Tenuto::NN::MultiheadAttention - projects queries, keys and values, attends in each head, and mixes the heads

=head1 METHODS

=head2 new($embed_dim, $num_heads, dropout => 0, bias => 1, batch_first => 0)

Its parts have PyTorch's keys: C<in_proj_weight>, C<in_proj_bias> and C<out_proj>.

=head2 forward($query, $key, $value, key_padding_mask => undef, attn_mask => undef, is_causal => 0)

The result alone, without PyTorch's weights. The key may be left out if it is the query, and the value if it is the key.
Masks are true where attending is barred, or add to the scores.

=cut
