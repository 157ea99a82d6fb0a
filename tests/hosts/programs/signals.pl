# Sleeps are not cut short, alarms come on time, and the only children are its own.
use POSIX ();
use Time::HiRes qw(ualarm usleep);
$| = 1;
my ($children, $interrupted, $sum) = (0, 0, 0);
for (1 .. 40) {
    $sum += $_ for 1 .. 100000;
    $interrupted++ if select(undef, undef, undef, 0.003) < 0;
}
print "$sum, $interrupted interrupted\n";

eval { local $SIG{ALRM} = sub { die "alarm\n" }; ualarm(50000); 1 while 1 };
print $@;

$SIG{CHLD} = sub { $children++ };
my $child = fork || POSIX::_exit(7);
usleep(1000) until $children;
print wait == $child ? "its own child" : "another child", " ended with ", $? >> 8, ", then ", wait, "\n";
print "$children SIGCHLD\n";
