# The modules of Tenuto. native/ has the library, already built, and the extension that is compiled for this Perl.
use v5.26;
use warnings;

use Config;
use DynaLoader          ();
use ExtUtils::MakeMaker qw(WriteMakefile);

# CPAN's clients and testers know these words.
die "OS unsupported: Tenuto needs a Perl with 64-bit integers\n" if $Config{ivsize} < 8;
DynaLoader::dl_load_file('./native/libtenuto.so.1')
    or die 'OS unsupported: the library was built for another kind of machine (', DynaLoader::dl_error(), ")\n";

WriteMakefile(
    NAME             => 'Tenuto',
    VERSION_FROM     => 'lib/Tenuto.pm',
    ABSTRACT_FROM    => 'lib/Tenuto.pm',
    AUTHOR           => 'The Tenuto authors',
    LICENSE          => 'mit',
    MIN_PERL_VERSION => '5.026',
    NEEDS_LINKING    => 1,

    # These come with Perl, but some systems pack them apart.
    PREREQ_PM     => { map { $_ => 0 } qw(experimental List::Util Math::Complex parent Scalar::Util) },
    TEST_REQUIRES => { map { $_ => 0 } qw(File::Temp JSON::PP Math::BigInt Storable Test::More) },
    META_MERGE    => { 'meta-spec' => { version => 2 }, prereqs => { runtime => { suggests => { PDL => 0 } } } },
);
