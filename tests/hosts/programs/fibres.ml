(* From OCaml 5 on, code runs on small stacks that live in the heap and move as they grow. *)
let rec fibonacci n = if n < 2 then n else fibonacci (n - 1) + fibonacci (n - 2)
let rec build n = if n = 0 then [] else n :: build (n - 1)
let () = Printf.printf "%d %d\n" (fibonacci 38) (List.length (build 100000))
