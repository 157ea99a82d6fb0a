<?php
// Fibres on small stacks, and a time limit, which PHP enforces with ITIMER_PROF and SIGPROF.
ini_set("fiber.stack_size", "16K");
$fibre = new Fiber(function () {
    for ($text = "";;) {
        for ($round = 0; $round < 500; $round++) $text = md5($text);
        Fiber::suspend($text);
    }
});
for ($fibre->start(), $round = 0; $round < 1000; $round++) $text = $fibre->resume();
echo $text, "\n";
set_time_limit(1);
for (;;);
