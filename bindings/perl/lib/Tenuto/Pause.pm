# Pauses this thread's tape for as long as the object lives.
package Tenuto::Pause;

use v5.26;
use warnings;
use experimental 'signatures';

use Tenuto::Native ();

sub new ($class) {
    Tenuto::Native::tape_pause();
    return bless [], $class;
}

sub DESTROY ($) { return Tenuto::Native::tape_resume() }

# A new thread has a tape of its own, which was never paused.
sub CLONE_SKIP ($) { return 1 }

1;
