;; SBCL stops threads for its collector with a signal, and scans their stacks and signal contexts.
(defun work () (loop repeat 40 sum (length (make-list 100000))))
(print (mapcar #'sb-thread:join-thread (loop repeat 3 collect (sb-thread:make-thread #'work))))
(terpri)
