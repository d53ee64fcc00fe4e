use xesim::data::Element;
use xesim::tensor::{Blas, Contraction, Identifier, Operand, Role, Type, View};

#[test]
fn a_gemm_has_tensiles_identifier_and_description() {
    for (trans_a, trans_b, a, b) in [
        (false, false, "ilk", "ljk"),
        (true, false, "lik", "ljk"),
        (false, true, "ilk", "jlk"),
        (true, true, "lik", "jlk"),
    ] {
        for (beta, term) in [(1.5, " + beta * C[ijk]"), (0.0, "")] {
            let blas = Blas {
                trans_a,
                trans_b,
                m: 3,
                n: 4,
                k: 5,
                lda: 6,
                ldb: 7,
                ldc: 8,
                beta: beta.into(),
                batch: 2,
            };
            let gemm = Contraction::gemm(Type::F32, blas).unwrap();
            assert_eq!(gemm.identifier().to_string(), format!("Contraction_l_A{a}_B{b}_Cijk_Dijk"));
            assert_eq!(
                gemm.description(),
                format!("D[ijk] = alpha * (Sum[l] A[{a}] * B[{b}]){term}")
            );
            assert_eq!(gemm.view(Operand::A).strides(), [1, 6, if trans_a { 18 } else { 30 }]);
            assert_eq!(gemm.blas(), Some(blas));
        }
    }
}

#[test]
fn identifiers_print_back_unchanged_and_tell_their_indices() {
    for text in [
        "Contraction_l_AlikC_Bjlk_Cijk_Dijk",
        "Contraction_l_ALik_Bjlk_Cijk_Dijk",
        "Contraction__Aa_Bb_CbaC_DabC",
    ] {
        assert_eq!(text.parse::<Identifier>().unwrap().to_string(), text);
    }
    let identifier: Identifier = "Contraction_l_ALikC_Bjlk_Cijk_Dijk".parse().unwrap();
    assert_eq!(
        Operand::ALL.map(|operand| identifier.is_conjugated(operand)),
        [true, false, false, false]
    );
    let roles: Vec<_> = identifier.indices().iter().map(|index| (index.name, index.role)).collect();
    assert_eq!(
        roles,
        [('i', Role::FreeA), ('j', Role::FreeB), ('k', Role::Batch), ('l', Role::Bound)]
    );
    let bound = identifier.indices()[3];
    assert_eq!(
        (bound.axes, bound.mirrored),
        ([Some(0), Some(1), None, None], [true, false, false, false])
    );
    let problem = Contraction::from_sizes(identifier, Type::C32, &[5, 6, 4, 2]).unwrap();
    assert_eq!(
        Operand::ALL.map(|operand| problem.view(operand).shape()),
        [[2, 5, 4], [6, 2, 4], [5, 6, 4], [5, 6, 4]]
    );
}

#[test]
fn bad_identifiers_and_extents_are_refused_naming_the_index() {
    for (text, cause) in [
        ("Contraction_l_Ailk_Bljk_Cijk", "the form is"),
        ("Contraction_l_Aiik_Bljk_Cijk_Dijk", "index i is twice"),
        ("Contraction_l_Aik_Bljk_Cijk_Dijk", "index l is summed"),
        ("Contraction_l_Ailkz_Bljk_Cijk_Dijk", "index z is not summed"),
        ("Contraction_l_Ailk_Bljk_Cij_Dijk", "index k is not summed"),
        ("Contraction_l_Ailé_Bljk_Cijk_Dijk", "`é`"),
    ] {
        let message = text.parse::<Identifier>().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    let views = [[15, 21, 28], [21, 34, 12], [15, 34, 28], [15, 34, 28]];
    let views = views.map(|shape| View::column_major(Element::F32, &shape, &[]).unwrap());
    let error =
        Contraction::new("Contraction_l_Ailk_Bljk_Cijk_Dijk".parse().unwrap(), Type::F32, views);
    assert_eq!(error.unwrap_err().to_string(), "index k has extent 28 in A, but 12 in B");
}
