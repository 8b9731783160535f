# Turns a Hugging Face model into a GGUF file: perl convert.pl FOLDER MODEL.gguf --type Q4_K_M
use v5.26;
use warnings;

use Getopt::Long qw(GetOptions);
use Tenuto::LanguageModel;

my %options = ( type => 'F16' );
if ( !GetOptions( \%options, qw(type=s mmap device=s) ) || @ARGV != 2 ) {
    print {*STDERR} "usage: perl convert.pl FOLDER MODEL.gguf [--type F16] [--mmap] [--device NAME]\n";
    exit 2;
}
Tenuto::LanguageModel->load( $ARGV[0], %options{qw(mmap device)}, chat => 0 )->save( $ARGV[1], $options{type} );
