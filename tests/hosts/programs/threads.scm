;; The Boehm collector stops threads with SIGPWR, scans their stacks, and scans every library's data.
(use-modules (ice-9 threads))
(define (work) (apply + (map (lambda (round) (length (iota 100000))) (iota 20))))
(display (map join-thread (map (lambda (index) (call-with-new-thread work)) (iota 3))))
(newline)
